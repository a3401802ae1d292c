/// Plumbing that the command line and the tests share with this module. Not exported.
@NullMarked
package dev.cistern.vulkan.internal;

import org.jspecify.annotations.NullMarked;
