package dev.cistern;

import static com.tngtech.archunit.library.Architectures.layeredArchitecture;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaMember;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

final class ArchitectureTest {
  private static final JavaClasses CLASSES =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          .importPackages("dev.cistern");

  private static final Set<String> EXPORTED =
      exportsOf(
          ModuleFinder.of(Path.of("target/classes")).findAll().iterator().next().descriptor());

  private static final List<JavaClass> API =
      CLASSES.stream()
          .filter(type -> EXPORTED.contains(type.getPackageName()))
          .filter(type -> type.getModifiers().contains(JavaModifier.PUBLIC))
          .toList();

  @Test
  void eachLayerKnowsOnlyThoseBelowIt() {
    layeredArchitecture()
        .consideringOnlyDependenciesInAnyPackage("dev.cistern..")
        .layer("tensor")
        .definedBy("dev.cistern.tensor")
        .layer("spill")
        .definedBy("dev.cistern.spill")
        .layer("catalog")
        .definedBy("dev.cistern.spill.catalog")
        .layer("disk")
        .definedBy("dev.cistern.spill.disk")
        .layer("pool")
        .definedBy("dev.cistern.pool")
        .layer("engine")
        .definedBy("dev.cistern.pool.*")
        .layer("placement")
        .definedBy("dev.cistern.placement")
        .layer("host")
        .definedBy("dev.cistern.host")
        .layer("api")
        .definedBy("dev.cistern")
        .layer("spi")
        .definedBy("dev.cistern.spi")
        .layer("internal")
        .definedBy("dev.cistern.internal")
        .whereLayer("tensor")
        .mayOnlyAccessLayers("api", "spi")
        .whereLayer("spill")
        .mayOnlyAccessLayers("catalog", "disk", "pool", "engine", "api", "spi", "internal")
        .whereLayer("catalog")
        .mayOnlyAccessLayers("disk", "pool", "engine", "api", "spi", "internal")
        .whereLayer("disk")
        .mayOnlyAccessLayers("api")
        .whereLayer("pool")
        .mayOnlyAccessLayers("engine", "placement", "api", "spi", "internal")
        .whereLayer("engine")
        .mayOnlyAccessLayers("placement", "api", "spi", "internal")
        .whereLayer("placement")
        .mayOnlyAccessLayers("internal")
        .whereLayer("host")
        .mayOnlyAccessLayers("placement", "spi", "internal")
        .whereLayer("api")
        .mayOnlyAccessLayers("spi", "internal")
        .whereLayer("spi")
        .mayNotAccessAnyLayer()
        .whereLayer("internal")
        .mayNotAccessAnyLayer()
        .ensureAllClassesAreContainedInArchitectureIgnoring("")
        .check(CLASSES);
  }

  @Test
  void noExportedMemberMentionsAHiddenType() {
    assertThat(
            API.stream()
                .flatMap(type -> type.getMembers().stream())
                .filter(member -> member.getModifiers().contains(JavaModifier.PUBLIC))
                .filter(ArchitectureTest::mentionsHiddenType))
        .isEmpty();
  }

  @Test
  void whatUsersDoNotImplementIsSealedOrFinalAndNoRecord() {
    assertThat(API)
        .filteredOn(type -> !type.getPackageName().endsWith(".spi"))
        .filteredOn(type -> !type.isAnnotatedWith(FunctionalInterface.class))
        .isNotEmpty()
        .allMatch(
            type ->
                !type.isRecord()
                    && (type.reflect().isSealed()
                        || type.getModifiers().contains(JavaModifier.FINAL)));
  }

  /** One more would break every implementation of a user's. Give a new method a default. */
  @Test
  void usersHaveOnlyTheseMethodsToImplement() {
    assertThat(
            API.stream()
                .filter(type -> type.isInterface() && !type.reflect().isSealed())
                .flatMap(type -> type.getMethods().stream())
                .filter(method -> method.getModifiers().contains(JavaModifier.ABSTRACT))
                .map(method -> method.getOwner().getSimpleName() + "." + method.getName()))
        .containsExactlyInAnyOrder(
            "Block.byteSize",
            "BudgetParent.acquire",
            "BudgetParent.release",
            "DeviceQueue.fence",
            "EvictionPolicy.rank",
            "Fence.await",
            "Fence.isReached",
            "MemoryResource.allocate",
            "MemoryResource.free",
            "MemoryResource.isDeviceAccessible",
            "MemoryResource.isHostAccessible",
            "Reclaimer.reclaim",
            "VirtualMemory.commit",
            "VirtualMemory.decommit",
            "VirtualMemory.pageBytes",
            "VirtualMemory.release",
            "VirtualMemory.reserve");
  }

  @Test
  void noNameClashesWithOneInJavaBase() {
    Set<String> packages = exportsOf(Object.class.getModule().getDescriptor());
    for (JavaClass type : API.stream().filter(JavaClass::isTopLevelClass).toList()) {
      assertThat(packages)
          .noneMatch(
              name ->
                  Class.forName(Object.class.getModule(), name + "." + type.getSimpleName())
                      != null);
    }
  }

  private static boolean mentionsHiddenType(JavaMember member) {
    return member.getAllInvolvedRawTypes().stream()
        .map(JavaClass::getPackageName)
        .anyMatch(name -> name.startsWith("dev.cistern") && !EXPORTED.contains(name));
  }

  private static Set<String> exportsOf(ModuleDescriptor module) {
    return module.exports().stream()
        .filter(export -> !export.isQualified())
        .map(ModuleDescriptor.Exports::source)
        .collect(Collectors.toSet());
  }
}
