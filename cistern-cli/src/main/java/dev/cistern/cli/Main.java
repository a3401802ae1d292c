package dev.cistern.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.cistern.cli.demo.DemoCommand;
import dev.cistern.cli.device.Device;
import dev.cistern.cli.device.DevicesCommand;
import dev.cistern.cli.output.Failure;
import dev.cistern.cli.output.Sizes;
import dev.cistern.cli.plan.PlanCommand;
import dev.cistern.cli.replay.CompareCommand;
import dev.cistern.cli.replay.ReplayCommand;
import dev.cistern.cli.report.ReportCommand;
import dev.cistern.cuda.CudaException;
import dev.cistern.vulkan.VulkanException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.util.Objects;
import org.lwjgl.system.Configuration;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.IVersionProvider;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;

/// Runs a command, and turns its outcome into an exit status and at most one line of error text.
@Command(
    name = "cistern",
    description = "Runs computations and recorded traces through Cistern's memory pool.",
    subcommands = {
      DemoCommand.class,
      ReplayCommand.class,
      CompareCommand.class,
      ReportCommand.class,
      PlanCommand.class,
      DevicesCommand.class
    },
    mixinStandardHelpOptions = true,
    versionProvider = Main.Version.class,
    sortOptions = false,
    scope = ScopeType.INHERIT,
    footer = "%nExit status: 0 done, 1 did not fit, 2 bad input or usage, 3 a fault.")
public final class Main {
  private Main() {}

  /// Runs the command that `args` give, and exits.
  public static void main(String[] args) {
    PrintWriter out = new PrintWriter(System.out, true, System.out.charset());
    PrintWriter err = new PrintWriter(System.err, true, System.err.charset());
    // Silences LWJGL. If a library is missing, LWJGL would add five lines to the one line that says
    // what to install.
    Configuration.DEBUG_STREAM.set(new PrintStream(OutputStream.nullOutputStream(), false, UTF_8));
    System.exit(run(out, err, args));
  }

  static int run(PrintWriter out, PrintWriter err, String... args) {
    CommandLine commands =
        new CommandLine(new Main())
            .setOut(out)
            .setErr(err)
            .setExpandAtFiles(false)
            .setParameterExceptionHandler((e, _) -> report(usageFailure(e), err))
            .setExecutionExceptionHandler((e, _, _) -> report(e, err));
    if (args.length == 0) {
      commands.usage(err);
      return Failure.BAD_INPUT;
    }
    int status;
    try {
      status = commands.execute(args);
      closeDevices(commands);
    } catch (RuntimeException | Error e) {
      // An uncaught exception would exit with status 1, which means "did not fit".
      return report(e, err);
    }
    return out.checkError() ? report(Failure.badInput("Cannot write the result."), err) : status;
  }

  /// Closes every device that an option opened. Parsing `--device` opens the device, even if the
  /// command then never runs, so the commands cannot close it themselves.
  private static void closeDevices(CommandLine commands) {
    for (CommandLine command : commands.getSubcommands().values()) {
      for (OptionSpec option : command.getCommandSpec().options()) {
        if (option.<Object>getValue() instanceof Device device) {
          device.close();
        }
      }
    }
  }

  private static Failure usageFailure(ParameterException e) {
    String command = e.getCommandLine().getCommandSpec().qualifiedName();
    return Failure.badInput(e.getMessage() + ". See '" + command + " --help'.");
  }

  private static int report(Throwable thrown, PrintWriter err) {
    if (thrown instanceof Failure failure) {
      err.println(failure.getMessage());
      return failure.exitStatus();
    }
    if (thrown instanceof CudaException || thrown instanceof VulkanException) {
      return report(Failure.fault(String.valueOf(thrown.getMessage())), err);
    }
    if (thrown instanceof OutOfMemoryError) {
      String heap = Sizes.format(Runtime.getRuntime().maxMemory());
      return report(
          Failure.badInput("The work does not fit in the Java heap of " + heap + "; raise -Xmx."),
          err);
    }
    thrown.printStackTrace(err);
    return Failure.FAULT;
  }

  static final class Version implements IVersionProvider {
    @Override
    public String[] getVersion() {
      String version = Main.class.getPackage().getImplementationVersion();
      return new String[] {"cistern " + Objects.requireNonNullElse(version, "(not packaged)")};
    }
  }
}
