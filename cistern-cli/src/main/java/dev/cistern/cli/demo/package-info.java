/// `cistern demo`: a product of matrices that are larger than the pool's limit.
///
/// Of the command line it may use only `device` and `output`.
@NullMarked
package dev.cistern.cli.demo;

import org.jspecify.annotations.NullMarked;
