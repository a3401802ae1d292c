// Each thread of these kernels has one place in `blocks`.
#include <cistern/slabs.cuh>

#ifndef ON_DEVICE
#define ON_DEVICE(pointer) (pointer)
#endif

using cistern::word;

#define THREAD (word(blockIdx.x) * blockDim.x + threadIdx.x)

// Neighbours ask for different sizes, so a warp falls into several groups.
#define BYTES (bytes << THREAD % kinds)

extern "C" __global__ void take_blocks(word *state, word *blocks, word bytes, word kinds) {
  void *block = cistern::Slabs(state).allocate(BYTES);
  if (block) *static_cast<word *>(ON_DEVICE(block)) = THREAD;
  blocks[THREAD] = reinterpret_cast<word>(block);
}

// Leaves 0 in the place of each block that still had its stamp, and was freed.
extern "C" __global__ void give_blocks(word *state, word *blocks, word bytes, word kinds) {
  void *block = reinterpret_cast<void *>(blocks[THREAD]);
  if (block && *static_cast<word *>(ON_DEVICE(block)) == THREAD && cistern::Slabs(state).deallocate(block, BYTES)) {
    blocks[THREAD] = 0;
  }
}

// Leaves the number of faults in each place.
extern "C" __global__ void churn_blocks(word *state, word *blocks, word bytes, word kinds) {
  cistern::BasicSlabs<cuda::thread_scope_device> slabs(state);
  blocks[THREAD] = 0;
  for (int round = 0; round < 16; round++) {
    void *pair[] = {slabs.allocate(BYTES), slabs.allocate(BYTES)};
    for (void *block : pair) {
      if (block) *static_cast<volatile word *>(ON_DEVICE(block)) = THREAD;
    }
    for (void *block : pair) {
      blocks[THREAD] += !block || *static_cast<volatile word *>(ON_DEVICE(block)) != THREAD || !slabs.deallocate(block, BYTES);
    }
  }
}
