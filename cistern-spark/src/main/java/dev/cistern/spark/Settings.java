package dev.cistern.spark;

import dev.cistern.spill.EvictionPolicy;
import java.util.List;
import java.util.Locale;
import org.apache.spark.SparkConf;
import scala.Tuple2;

/// The `spark.cistern.*` keys, checked.
///
/// @param failsOnLeak Spark's own switch, by which a task that succeeds but leaks is failed
/// @param encryptsSpills Spark's own switch for all that an executor writes to its local disks
record Settings(
    long hostLimitBytes,
    long taskLimitBytes,
    long diskLimitBytes,
    long gpuLimitBytes,
    String gpuResource,
    EvictionPolicy policy,
    boolean failsOnLeak,
    boolean encryptsSpills) {
  private static final String PREFIX = "spark.cistern.";
  private static final String HOST_LIMIT = PREFIX + "host.limit";
  private static final String TASK_LIMIT = PREFIX + "task.limit";
  private static final String DISK_LIMIT = PREFIX + "disk.limit";
  private static final String GPU_LIMIT = PREFIX + "gpu.limit";
  private static final String GPU_RESOURCE = PREFIX + "gpu.resource";
  private static final String EVICTION = PREFIX + "eviction";
  private static final List<String> KEYS =
      List.of(HOST_LIMIT, TASK_LIMIT, DISK_LIMIT, GPU_LIMIT, GPU_RESOURCE, EVICTION);

  static Settings from(SparkConf conf) {
    for (Tuple2<String, String> entry : conf.getAllWithPrefix(PREFIX)) {
      if (!KEYS.contains(PREFIX + entry._1())) {
        throw new IllegalArgumentException(
            "Cistern has no setting %s%s. It has %s."
                .formatted(PREFIX, entry._1(), String.join(", ", KEYS)));
      }
    }
    long offHeapBytes = size(conf, "spark.memory.offHeap.size", 0);
    if (!conf.getBoolean("spark.memory.offHeap.enabled", false) || offHeapBytes == 0) {
      throw new IllegalArgumentException(
          "Cistern's memory is charged to Spark's off-heap memory. Set"
              + " spark.memory.offHeap.enabled to true, and spark.memory.offHeap.size to what the"
              + " two may use together.");
    }
    return new Settings(
        Math.min(offHeapBytes, size(conf, HOST_LIMIT, offHeapBytes)),
        size(conf, TASK_LIMIT, Long.MAX_VALUE),
        size(conf, DISK_LIMIT, Long.MAX_VALUE),
        size(conf, GPU_LIMIT, Long.MAX_VALUE),
        conf.get(GPU_RESOURCE, "gpu"),
        policy(conf.get(EVICTION, "lru")),
        conf.getBoolean("spark.unsafe.exceptionOnMemoryLeak", false),
        conf.getBoolean("spark.io.encryption.enabled", false));
  }

  private static long size(SparkConf conf, String key, long defaultBytes) {
    try {
      return conf.contains(key) ? conf.getSizeAsBytes(key) : defaultBytes;
    } catch (IllegalArgumentException fault) {
      throw new IllegalArgumentException(
          "%s is \"%s\", which is not a size. Give whole bytes, or a whole number and a unit, such as 512m or 4g."
              .formatted(key, conf.get(key)),
          fault);
    }
  }

  private static EvictionPolicy policy(String name) {
    return switch (name.strip().toLowerCase(Locale.ROOT)) {
      case "lru" -> EvictionPolicy.lru();
      case "lfu" -> EvictionPolicy.lfu();
      case "mru" -> EvictionPolicy.mru();
      case "fewest-evictions" -> EvictionPolicy.fewestEvictions();
      case "hinted" -> EvictionPolicy.hinted();
      default ->
          throw new IllegalArgumentException(
              "%s is \"%s\". Give lru, lfu, mru, fewest-evictions or hinted."
                  .formatted(EVICTION, name));
    };
  }
}
