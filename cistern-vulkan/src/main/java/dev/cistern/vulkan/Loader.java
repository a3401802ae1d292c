package dev.cistern.vulkan;

import static dev.cistern.vulkan.VulkanException.check;
import static org.lwjgl.vulkan.VK10.VK_ERROR_INCOMPATIBLE_DRIVER;
import static org.lwjgl.vulkan.VK10.VK_ERROR_INITIALIZATION_FAILED;
import static org.lwjgl.vulkan.VK10.VK_QUEUE_COMPUTE_BIT;
import static org.lwjgl.vulkan.VK10.VK_SUCCESS;
import static org.lwjgl.vulkan.VK10.vkCreateDevice;
import static org.lwjgl.vulkan.VK10.vkCreateInstance;
import static org.lwjgl.vulkan.VK10.vkDestroyDevice;
import static org.lwjgl.vulkan.VK10.vkDeviceWaitIdle;
import static org.lwjgl.vulkan.VK10.vkEnumeratePhysicalDevices;
import static org.lwjgl.vulkan.VK10.vkGetDeviceQueue;
import static org.lwjgl.vulkan.VK10.vkGetPhysicalDeviceQueueFamilyProperties;
import static org.lwjgl.vulkan.VK11.VK_API_VERSION_1_1;
import static org.lwjgl.vulkan.VK11.vkGetPhysicalDeviceFeatures2;
import static org.lwjgl.vulkan.VK12.VK_API_VERSION_1_2;
import static org.lwjgl.vulkan.VK13.VK_API_VERSION_1_3;

import dev.cistern.vulkan.internal.Scratch;
import java.nio.IntBuffer;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.IntStream;
import org.lwjgl.PointerBuffer;
import org.lwjgl.system.Configuration;
import org.lwjgl.system.Library;
import org.lwjgl.vulkan.VK;
import org.lwjgl.vulkan.VkApplicationInfo;
import org.lwjgl.vulkan.VkDevice;
import org.lwjgl.vulkan.VkDeviceCreateInfo;
import org.lwjgl.vulkan.VkDeviceQueueCreateInfo;
import org.lwjgl.vulkan.VkInstance;
import org.lwjgl.vulkan.VkInstanceCreateInfo;
import org.lwjgl.vulkan.VkPhysicalDevice;
import org.lwjgl.vulkan.VkPhysicalDeviceFeatures2;
import org.lwjgl.vulkan.VkPhysicalDeviceVulkan12Features;
import org.lwjgl.vulkan.VkQueue;
import org.lwjgl.vulkan.VkQueueFamilyProperties;

/// Finds Vulkan, and opens a device for a program that has none of its own.
final class Loader {
  private static final String CREATE = "vkCreateInstance";
  private static final String LIST = "vkEnumeratePhysicalDevices";

  private Loader() {}

  /// Loads LWJGL, which by default would use `sun.misc.Unsafe`, and the system's loader.
  static void load() {
    try {
      if (Configuration.MEMORY_BACKEND.get() == null) {
        Configuration.MEMORY_BACKEND.set("ffm");
      }
      Library.initialize();
    } catch (LinkageError absent) {
      String message =
          "LWJGL's native library could not be loaded. Add org.lwjgl:lwjgl with this system's"
              + " natives classifier, and see that java.io.tmpdir can be written.";
      throw (VulkanException) unavailable(CREATE, message).initCause(absent);
    }
    try {
      if (VK.getInstanceVersionSupported() < VK_API_VERSION_1_1) {
        throw unavailable(CREATE, "The Vulkan loader is older than 1.1. Update it.");
      }
    } catch (LinkageError absent) {
      String message =
          "The Vulkan loader could not be loaded. Install it: it is libvulkan1 on Debian and Ubuntu,"
              + " vulkan-loader on Fedora, and part of the GPU's driver on Windows.";
      throw (VulkanException) unavailable(CREATE, message).initCause(absent);
    }
  }

  static VkInstance newInstance() {
    load();
    try (Scratch scratch = Scratch.open()) {
      var application =
          VkApplicationInfo.calloc(scratch)
              .sType$Default()
              .pEngineName(scratch.UTF8("Cistern"))
              .apiVersion(Math.min(VK.getInstanceVersionSupported(), VK_API_VERSION_1_3));
      var wanted =
          VkInstanceCreateInfo.calloc(scratch).sType$Default().pApplicationInfo(application);
      PointerBuffer made = scratch.mallocPointer(1);
      int result = vkCreateInstance(wanted, null, made);
      if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
        throw noDevice(CREATE);
      }
      check(result, CREATE);
      return new VkInstance(made.get(0), wanted);
    }
  }

  /// Returns at least one.
  static List<VkPhysicalDevice> devicesOf(VkInstance instance) {
    try (Scratch scratch = Scratch.open()) {
      IntBuffer count = scratch.callocInt(1);
      int result = vkEnumeratePhysicalDevices(instance, count, null);
      if (result == VK_ERROR_INITIALIZATION_FAILED || (result == VK_SUCCESS && count.get(0) == 0)) {
        throw noDevice(LIST);
      }
      check(result, LIST);
      PointerBuffer handles = scratch.mallocPointer(count.get(0));
      check(vkEnumeratePhysicalDevices(instance, count, handles), LIST);
      return IntStream.range(0, count.get(0))
          .mapToObj(index -> new VkPhysicalDevice(handles.get(index), instance))
          .toList();
    }
  }

  /// Opens a device with one compute queue, so that programs are ordered alike on every GPU.
  /// `afterClose` is run once it is destroyed, which may be before this throws.
  static VulkanDevice open(VkInstance instance, int ordinal, Runnable afterClose) {
    Runnable undo = afterClose;
    LwjglDriver driver;
    try (Scratch scratch = Scratch.open()) {
      VkPhysicalDevice physical = choose(instance, ordinal);
      VkDeviceQueueCreateInfo.Buffer queues = computeQueues(physical, ordinal, scratch);
      var wanted = VkDeviceCreateInfo.calloc(scratch).sType$Default().pQueueCreateInfos(queues);
      var features = VkPhysicalDeviceVulkan12Features.calloc(scratch).sType$Default();
      if (instance.getCapabilities().Vulkan12
          && PhysicalDevices.infoOf(physical, ordinal).version >= VK_API_VERSION_1_2) {
        var offered = VkPhysicalDeviceVulkan12Features.calloc(scratch).sType$Default();
        vkGetPhysicalDeviceFeatures2(
            physical, VkPhysicalDeviceFeatures2.calloc(scratch).sType$Default().pNext(offered));
        wanted.pNext(
            features
                .timelineSemaphore(offered.timelineSemaphore())
                .bufferDeviceAddress(offered.bufferDeviceAddress()));
      }
      PointerBuffer made = scratch.mallocPointer(1);
      check(vkCreateDevice(physical, wanted, null, made), "vkCreateDevice");
      VkDevice device = new VkDevice(made.get(0), physical, wanted);
      undo =
          () -> {
            int _ = vkDeviceWaitIdle(device);
            vkDestroyDevice(device, null);
            afterClose.run();
          };
      var given = List.of(queueOf(device, queues.queueFamilyIndex(), made));
      driver = new LwjglDriver(device, given, features.bufferDeviceAddress(), undo);
    } catch (RuntimeException | Error fault) {
      undo.run();
      throw fault;
    }
    return VulkanDevice.on(driver, "vulkan:" + ordinal);
  }

  private static VkPhysicalDevice choose(VkInstance instance, int ordinal) {
    List<VkPhysicalDevice> all = devicesOf(instance);
    if (ordinal >= all.size()) {
      throw unavailable(
          LIST,
          "There is no vulkan:%d. The last device is vulkan:%d."
              .formatted(ordinal, all.size() - 1));
    }
    VulkanDeviceInfo info = PhysicalDevices.infoOf(all.get(ordinal), ordinal);
    if (info.version < VK_API_VERSION_1_1) {
      throw unavailable(
          LIST, "Cistern needs Vulkan 1.1, and " + info + " is older. Update its driver.");
    }
    return all.get(ordinal);
  }

  private static VkDeviceQueueCreateInfo.Buffer computeQueues(
      VkPhysicalDevice physical, int ordinal, Scratch scratch) {
    IntBuffer count = scratch.mallocInt(1);
    vkGetPhysicalDeviceQueueFamilyProperties(physical, count, null);
    var families = VkQueueFamilyProperties.calloc(count.get(0), scratch);
    vkGetPhysicalDeviceQueueFamilyProperties(physical, count, families);
    for (int family = 0; family < count.get(0); family++) {
      if ((families.get(family).queueFlags() & VK_QUEUE_COMPUTE_BIT) != 0) {
        return VkDeviceQueueCreateInfo.calloc(1, scratch)
            .sType$Default()
            .queueFamilyIndex(family)
            .pQueuePriorities(scratch.floats(1));
      }
    }
    throw unavailable(LIST, "vulkan:" + ordinal + " has no compute queue. Choose another device.");
  }

  private static LwjglDriver.GivenQueue queueOf(VkDevice device, int family, PointerBuffer made) {
    vkGetDeviceQueue(device, family, 0, made);
    return new LwjglDriver.GivenQueue(
        new VkQueue(made.get(0), device), family, new ReentrantLock());
  }

  private static VulkanException noDevice(String call) {
    return unavailable(
        call,
        "Vulkan found no device. Install the GPU's Vulkan driver, or lavapipe, which runs on the"
            + " CPU: it is in mesa-vulkan-drivers on Debian, Ubuntu and Fedora.");
  }

  private static VulkanException unavailable(String call, String message) {
    return new VulkanException(call, VK_ERROR_INCOMPATIBLE_DRIVER, message);
  }
}
