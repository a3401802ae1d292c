package dev.cistern.races.runner;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import javax.tools.ToolProvider;

/// A small change to one file of the core that is correct on one thread and a race on two, and the
/// tests that must detect it. `file` is relative to the package `dev.cistern`.
record Plant(String name, String file, List<Edit> edits, List<Class<?>> detectingTests) {
  /// A replacement. Any run of white space matches any other, so reformatting breaks nothing.
  record Edit(String before, String after) {}

  List<String> tests() {
    return detectingTests.stream().map(Class::getName).toList();
  }

  /// Returns the file's text with the race in it.
  ///
  /// @throws IllegalStateException unless every edit matches in exactly one place
  String applyTo(Path coreSources) throws IOException {
    String source = Files.readString(coreSources.resolve(file));
    for (Edit edit : edits) {
      String words =
          Arrays.stream(edit.before().strip().split("\\s+"))
              .map(Pattern::quote)
              .collect(Collectors.joining("\\s+"));
      Matcher matcher = Pattern.compile(words).matcher(source);
      long matches = matcher.results().count();
      if (matches != 1) {
        throw new IllegalStateException(
            "The planted race %s must match %s once, but matches it %d times. Update it in Plants:%n%s"
                .formatted(name, file, matches, edit.before()));
      }
      source = matcher.replaceFirst(Matcher.quoteReplacement(edit.after()));
    }
    return source;
  }

  /// Compiles a changed copy of the file into `folder`, whose classes then stand in for the core's.
  ///
  /// @throws IllegalStateException if the copy does not compile
  void compileInto(Path folder, Path coreSources) throws IOException {
    Path copy = folder.resolve(Path.of(file).getFileName());
    Files.writeString(copy, applyTo(coreSources));
    String[] arguments = {
      "-proc:none",
      "-cp",
      System.getProperty("java.class.path"),
      "-d",
      folder.toString(),
      copy.toString()
    };
    if (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) != 0) {
      throw new IllegalStateException("The planted race " + name + " does not compile.");
    }
  }
}
