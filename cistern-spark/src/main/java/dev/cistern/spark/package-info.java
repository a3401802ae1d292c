/// Cistern in Spark's executors: start at [dev.cistern.spark.CisternPlugin].
///
/// Beyond the plugin API it uses Spark's memory managers, its local directories and its task
/// metrics, which Spark does not promise to keep.
@NullMarked
package dev.cistern.spark;

import org.jspecify.annotations.NullMarked;
