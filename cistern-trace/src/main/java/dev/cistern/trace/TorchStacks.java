package dev.cistern.trace;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/// Finds the owner and the stack in a snapshot's frames. Not thread-safe.
///
/// A stack is about 100 frames, nearly all of the interpreter and the dispatcher. Python's frames,
/// operators and autograd nodes are kept, and on a thread without Python the program's own native
/// frames too. The owner is the innermost line of Python outside PyTorch; failing that, the
/// autograd node or else the operator.
final class TorchStacks {
  /// PyTorch's own files, and those that `torch.compile` writes and names by their hash.
  private static final Pattern IN_PYTORCH =
      Pattern.compile("(^|[/\\\\])(torch[/\\\\]|c[a-z2-7]{51}\\.py$)");

  private static final Pattern OPERATOR = Pattern.compile("at::_ops::(\\w+)::call\\(");
  private static final Pattern AUTOGRAD_NODE =
      Pattern.compile("torch::autograd::(?:generated::)?(\\w+)::apply\\(");
  private static final Pattern FRAMEWORK_FRAME = Pattern.compile("(\\S+ )?(at|c10|torch|std)::");

  /// In order of preference for naming the owner.
  private enum Role {
    USER_PYTHON,
    PYTORCH_PYTHON,
    AUTOGRAD_NODE,
    OPERATOR,
    NATIVE,
    FRAMEWORK;

    boolean isPython() {
      return this == USER_PYTHON || this == PYTORCH_PYTHON;
    }

    boolean canOwn() {
      return this != NATIVE && this != FRAMEWORK;
    }
  }

  private record Frame(Role role, String text, String owner) {}

  private final CallSites sites;

  // A pickle may name one list or frame any number of times, but each is worked on once.
  private final IdentityHashMap<@Nullable Object, Integer> sitesByList = new IdentityHashMap<>();
  private final IdentityHashMap<@Nullable Object, Frame> framesByDict = new IdentityHashMap<>();

  TorchStacks(CallSites sites) {
    this.sites = sites;
  }

  /// Returns the site in the `frames` of an event or a block.
  int siteOf(PickleNode record) throws FormatException {
    if (!record.has("frames")) {
      return CallSites.UNKNOWN;
    }
    PickleNode list = record.get("frames");
    Integer site = sitesByList.get(list.identity());
    if (site == null) {
      List<Frame> frames = new ArrayList<>();
      for (int i = 0; i < list.length(); i++) {
        PickleNode dict = list.get(i);
        frames.add(framesByDict.computeIfAbsent(dict.identity(), _ -> frame(dict)));
      }
      site = site(frames);
      sitesByList.put(list.identity(), site);
    }
    return site;
  }

  private int site(List<Frame> frames) {
    boolean hasPython = frames.stream().anyMatch(frame -> frame.role.isPython());
    List<Frame> kept =
        frames.stream()
            .filter(frame -> hasPython ? frame.role.canOwn() : frame.role != Role.FRAMEWORK)
            .toList();
    String owner =
        kept.stream().min(Comparator.comparing(Frame::role)).map(Frame::owner).orElse("");
    return sites.number(owner, kept.stream().map(Frame::text).toList());
  }

  private static Frame frame(PickleNode dict) {
    String name = Limits.name(dict.textOrEmpty("name"));
    String file = dict.textOrEmpty("filename");
    // Keep the end of a long path, which identifies the file.
    file = file.substring(Math.max(0, file.length() - Limits.MAX_NAME_CHARS / 2));
    String line = ":" + dict.numberOrZero("line");
    if (file.endsWith(".py") || file.startsWith("<")) {
      String base = file.substring(Math.max(file.lastIndexOf('/'), file.lastIndexOf('\\')) + 1);
      return new Frame(
          IN_PYTORCH.matcher(file).find() ? Role.PYTORCH_PYTHON : Role.USER_PYTHON,
          name + " (" + file + line + ")",
          name + " (" + base + line + ")");
    }
    Matcher node = AUTOGRAD_NODE.matcher(name);
    if (node.lookingAt()) {
      return new Frame(Role.AUTOGRAD_NODE, node.group(1), node.group(1));
    }
    Matcher operator = OPERATOR.matcher(name);
    if (operator.lookingAt()) {
      String words = "aten::" + operator.group(1);
      return new Frame(Role.OPERATOR, words, words);
    }
    return new Frame(
        FRAMEWORK_FRAME.matcher(name).lookingAt() ? Role.FRAMEWORK : Role.NATIVE, name, "");
  }
}
