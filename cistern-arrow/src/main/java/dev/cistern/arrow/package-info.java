/// Apache Arrow on Cistern's memory. It uses only the public API of each.
@NullMarked
package dev.cistern.arrow;

import org.jspecify.annotations.NullMarked;
