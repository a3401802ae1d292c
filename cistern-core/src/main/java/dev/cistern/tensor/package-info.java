/// A data type and a shape, joined to a buffer. There is no arithmetic here.
///
/// Of Cistern it may use only `dev.cistern` and `dev.cistern.spi`.
@NullMarked
package dev.cistern.tensor;

import org.jspecify.annotations.NullMarked;
