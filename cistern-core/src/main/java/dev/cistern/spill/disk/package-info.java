/// The spill file: its space, its records, and the threads and buffers that move bytes to and from
/// it. Not exported. May use the api. Knows nothing of stores, spillables or pools.
@NullMarked
package dev.cistern.spill.disk;

import org.jspecify.annotations.NullMarked;
