package dev.cistern.cli;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.Architectures.layeredArchitecture;
import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import java.util.Map;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
  private static final JavaClasses CLASSES = new ClassFileImporter().importPath("target/classes");

  @Test
  void eachPackageUsesOnlyThoseBelowIt() {
    var architecture =
        layeredArchitecture()
            .consideringOnlyDependenciesInAnyPackage("dev.cistern.cli..")
            .layer("main")
            .definedBy("dev.cistern.cli");
    for (String name : new String[] {"report", "plan", "replay", "demo", "device", "output"}) {
      architecture = architecture.layer(name).definedBy("dev.cistern.cli." + name);
    }
    architecture
        .whereLayer("report")
        .mayOnlyAccessLayers("replay", "output")
        .whereLayer("plan")
        .mayOnlyAccessLayers("replay", "output")
        .whereLayer("replay")
        .mayOnlyAccessLayers("device", "output")
        .whereLayer("demo")
        .mayOnlyAccessLayers("device", "output")
        .whereLayer("device")
        .mayOnlyAccessLayers("output")
        .whereLayer("output")
        .mayNotAccessAnyLayer()
        .ensureAllClassesAreContainedInArchitecture()
        .check(CLASSES);
  }

  /// `Main` is exempt: it turns the backends' exceptions into messages, and silences LWJGL.
  @Test
  void onlyTheDevicePackageCallsCudaOrVulkan() {
    noClasses()
        .that()
        .resideOutsideOfPackages("dev.cistern.cli", "dev.cistern.cli.device")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("dev.cistern.cuda..", "dev.cistern.vulkan..", "org.lwjgl..")
        .check(CLASSES);
  }

  @Test
  void noPackageHasMoreThanThirtyFiles() {
    Map<String, Long> filesByPackage =
        CLASSES.stream()
            .filter(JavaClass::isTopLevelClass)
            .collect(groupingBy(JavaClass::getPackageName, counting()));
    assertThat(filesByPackage.values()).isNotEmpty().allMatch(files -> files <= 30);
  }
}
