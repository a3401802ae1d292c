/// Vulkan devices, their memory and their queues. Every call to Vulkan is behind `Driver`, so the
/// choice of memory, the limits and the mapping can be tested on a device that does not exist.
@NullMarked
package dev.cistern.vulkan;

import org.jspecify.annotations.NullMarked;
