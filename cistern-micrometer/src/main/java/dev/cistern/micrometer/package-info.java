/// Cistern's figures as Micrometer's meters. It uses only the public API of each.
@NullMarked
package dev.cistern.micrometer;

import org.jspecify.annotations.NullMarked;
