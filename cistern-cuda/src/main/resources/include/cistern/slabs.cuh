// Allocation inside CUDA kernels, from a slab pool that Java made. Part of Cistern; Apache-2.0.
//
//   extern "C" __global__ void work(std::uint64_t *state) {  // pool.slabStateAddress()
//     cistern::Slabs slabs(state);
//     if (void *node = slabs.allocate(48)) {
//       ...
//       slabs.deallocate(node, 48);
//     }
//   }
//
// It needs C++17, libcu++ and compute capability 7.0. It also compiles for host threads. The words and the protocol
// are specified in Cistern's docs/slab-state.md.
#ifndef CISTERN_SLABS_CUH
#define CISTERN_SLABS_CUH

#include <cuda/atomic>
#include <cuda/std/bit>
#include <cuda/std/cstdint>

#ifdef __CUDACC__
#define CISTERN_FUNCTION __host__ __device__ inline
#else
#define CISTERN_FUNCTION inline
#endif

namespace cistern {

using word = cuda::std::uint64_t;

namespace detail {

// A group is a set of threads that want the same size from the same pool. Its leader reserves blocks for all of them,
// so a superblock's header sees one atomic operation for a warp instead of 32.
struct SingleThread {
  CISTERN_FUNCTION unsigned size() const { return 1; }
  CISTERN_FUNCTION unsigned rank() const { return 0; }
  CISTERN_FUNCTION word from_leader(word value) const { return value; }

  // Any number that differs between groups. Host threads' stacks lie megabytes apart.
  CISTERN_FUNCTION word spread() const { return reinterpret_cast<word>(this) >> 20; }
};

#ifdef __CUDA_ARCH__
class Warp {
 public:
  __device__ Warp(word pool, word bytes) {
    unsigned active = __activemask();
    members_ = __match_any_sync(active, pool) & __match_any_sync(active, bytes);
  }

  __device__ unsigned size() const { return __popc(members_); }

  __device__ unsigned rank() const {
    unsigned lower;
    asm("mov.u32 %0, %%lanemask_lt;" : "=r"(lower));
    return __popc(members_ & lower);
  }

  // The barrier passes on to the members what the leader has acquired.
  __device__ word from_leader(word value) const {
    __syncwarp(members_);
    return __shfl_sync(members_, value, __ffs(members_) - 1);
  }

  __device__ word spread() const {
    word block = blockIdx.x + word(gridDim.x) * (blockIdx.y + word(gridDim.y) * blockIdx.z);
    unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    return block * 32 + thread / 32;
  }

 private:
  unsigned members_;
};
#endif

}  // namespace detail

// A view of a pool's state: cheap to make, and safe to use from any number of threads. No thread ever waits for a lock.
//
// With cuda::thread_scope_device it is faster, but Java, other GPUs and host threads must then leave the pool alone
// while the kernel runs. They must also leave it alone if the state is in pinned rather than managed memory.
template <cuda::thread_scope Scope>
class BasicSlabs {
 public:
  CISTERN_FUNCTION explicit BasicSlabs(void *state) : words_(static_cast<word *>(state)) {}

  // Returns a block aligned to 256 on a device, or null: for size 0, above the largest block, when there is no room,
  // and for a state of another version.
  CISTERN_FUNCTION void *allocate(word bytes) const {
#ifdef __CUDA_ARCH__
    return allocate_as(detail::Warp(reinterpret_cast<word>(words_), bytes), bytes);
#else
    return allocate_as(detail::SingleThread(), bytes);
#endif
  }

  // Frees a block from allocate(), which any thread of any kernel may do. `bytes` is what was asked for. Returns false,
  // and changes nothing, if `block` is null, is not the start of a block of this pool, or is free.
  CISTERN_FUNCTION bool deallocate(void *block, word bytes) const {
    word offset = reinterpret_cast<word>(block) - words_[BASE_ADDRESS];
    word superblock = offset >> words_[SUPERBLOCK_LOG];
    if (words_[VERSION] != 1 || superblock >= words_[REACH]) return false;
    word *record = record_of(superblock);
    word header = load(record[HEADER]);
    unsigned size_class = class_in(header);
    if (blocks_in(header) == 0 || (offset & ((word(1) << size_class) - 1)) != 0) return false;
    word index = (offset >> size_class) & (blocks_of(size_class) - 1);
    word bit = word(1) << (index & 63);
    if (!(atomic(record[BITS + (index >> 6)]).fetch_and(~bit, cuda::memory_order_release) & bit)) return false;
    mark(record, 0, superblock);
    mark(record, 1 + size_class - words_[SMALLEST_LOG], superblock);
    // This comes last: a closed pool frees its state once no block is counted.
    atomic(record[HEADER]).fetch_sub(one_block(bytes), cuda::memory_order_release);
    return true;
  }

  // Returns the size of the block that a request gets unless a larger class lends one, or 0 if it gets none.
  CISTERN_FUNCTION word block_bytes(word bytes) const {
    return is_served(bytes) ? word(1) << class_of(bytes) : 0;
  }

  // allocate(), for threads that all make this call with the same size.
  template <class Group>
  CISTERN_FUNCTION void *allocate_as(const Group &group, word bytes) const {
    if (!is_served(bytes)) return nullptr;
    void *block = nullptr;
    for (unsigned served = 0; served < group.size();) {
      Grant grant = group.rank() == 0 ? reserve(group.spread(), bytes, group.size() - served) : Grant{};
      word packed = group.from_leader(grant.packed);
      unsigned count = Grant{packed}.count();
      if (count == 0) break;
      if (group.rank() - served < count) block = claim(Grant{packed}, group.rank() - served);
      served += count;
    }
    return block;
  }

 private:
  enum : unsigned {
    VERSION = 0, SUPERBLOCK_LOG = 2, SMALLEST_LOG = 3, LARGEST_LOG = 4, LANE_WORDS = 6, MAP_WORDS = 7, FIRST_RECORD = 8,
    RECORD_WORDS = 9, REACH = 10, BASE_ADDRESS = 11, NATIVE_LANES = 12, FIRST_NATIVE_HINT = 13, FIRST_LANE = 24,
    HINTS_PER_LANE = 32,
    HEADER = 0, OWNER = 1, BITS = 3  // in a superblock's record
  };

  // Blocks that have been counted in a header, and whose bits are still to be set. It is one word, to be shuffled.
  struct Grant {
    word packed = 0;

    CISTERN_FUNCTION static Grant of(word superblock, word blocks_before, unsigned size_class, word count) {
      return Grant{superblock << 40 | blocks_before << 12 | word(size_class) << 6 | count};
    }
    CISTERN_FUNCTION word superblock() const { return packed >> 40; }
    CISTERN_FUNCTION word blocks_before() const { return (packed >> 12) & 0xFFFFFFF; }
    CISTERN_FUNCTION unsigned size_class() const { return (packed >> 6) & 63; }
    CISTERN_FUNCTION unsigned count() const { return packed & 63; }
  };

  // Reserves up to `wanted` blocks. Tries the superblock in the lane's hint first, and then the first one with room for
  // the class. A lane always scans from the same start, so that its groups share a superblock and live blocks stay
  // together. If no superblock has room for the class, takes blocks of the nearest larger class.
  CISTERN_FUNCTION Grant reserve(word spread, word bytes, unsigned wanted) const {
    unsigned size_class = class_of(bytes);
    unsigned lanes = unsigned(words_[NATIVE_LANES]), superblocks = unsigned(words_[REACH]);
    unsigned lane = unsigned((spread * 0x9E3779B97F4A7C15) >> 40) % lanes;
    word &hint = words_[words_[FIRST_NATIVE_HINT] + lane * HINTS_PER_LANE + size_class];
    if (word last = load(hint)) {
      Grant grant = reserve_in(last - 1, size_class, bytes, wanted);
      if (grant.count()) return grant;
    }
    while (true) {
      unsigned lender = 0, lender_class = 64;
      unsigned superblock = lane * superblocks / lanes;
      for (unsigned step = 0; step < superblocks; step++, superblock = superblock + 1 < superblocks ? superblock + 1 : 0) {
        word header = load(record_of(superblock)[HEADER]);
        if (room_for(header, size_class)) {
          Grant grant = reserve_in(superblock, size_class, bytes, wanted);
          if (grant.count()) {
            atomic(hint).store(superblock + 1, cuda::memory_order_relaxed);
            return grant;
          }
        } else if (class_in(header) > size_class && class_in(header) < lender_class &&
                   room_for(header, class_in(header))) {
          lender = superblock;
          lender_class = class_in(header);
        }
      }
      if (lender_class == 64) return Grant{};
      Grant grant = reserve_in(lender, lender_class, bytes, wanted);
      if (grant.count()) return grant;
    }
  }

  CISTERN_FUNCTION Grant reserve_in(word superblock, unsigned size_class, word bytes, unsigned wanted) const {
    word &header = record_of(superblock)[HEADER];
    word seen = load(header);
    while (word room = room_for(seen, size_class)) {
      word count = room < wanted ? room : wanted, before = blocks_in(seen);
      word next = (before == 0 ? size_class + 1 : seen) + count * one_block(bytes);
      if (atomic(header).compare_exchange_weak(seen, next, cuda::memory_order_acquire, cuda::memory_order_relaxed)) {
        return Grant::of(superblock, before, size_class, count);
      }
    }
    return Grant{};
  }

  // Sets the bit of one reserved block, and returns the block. The reservation guarantees that a clear bit exists. In a
  // superblock that has seen no free yet, the first bit tried is clear, and no other thread tries that bit.
  CISTERN_FUNCTION void *claim(Grant grant, unsigned rank) const {
    word *bits = record_of(grant.superblock()) + BITS;
    word blocks = blocks_of(grant.size_class());
    word beyond_last = blocks < 64 ? ~word(0) << blocks : 0;
    word index = grant.blocks_before() + rank;
    while (true) {
      word at = index >> 6, bit = word(1) << (index & 63);
      word taken = atomic(bits[at]).fetch_or(bit, cuda::memory_order_acquire);
      if (!(taken & bit)) break;
      while ((taken | beyond_last) == ~word(0)) {
        at = (at + 1) & ((blocks - 1) >> 6);
        taken = load(bits[at]);
      }
      // Each member looks from its own place, or all would choose the same bit.
      int from = int((index + 1 + rank) & 63);
      index = at << 6 | ((from + cuda::std::countr_one(cuda::std::rotr(taken | beyond_last, from))) & 63);
    }
    word offset = (grant.superblock() << words_[SUPERBLOCK_LOG]) + (index << grant.size_class());
    return reinterpret_cast<void *>(words_[BASE_ADDRESS] + offset);
  }

  // Marks a superblock in a bitmap that Java's threads search. A mark is only a hint: they clear one that proves wrong.
  CISTERN_FUNCTION void mark(word *record, word map, word superblock) const {
    word lane = FIRST_LANE + load(record[OWNER]) * words_[LANE_WORDS];
    word &marks = words_[lane + HINTS_PER_LANE + map * words_[MAP_WORDS] + (superblock >> 6)];
    word bit = word(1) << (superblock & 63);
    if (!(load(marks) & bit)) atomic(marks).fetch_or(bit, cuda::memory_order_relaxed);
  }

  // Returns how many more blocks of a class a superblock can give. A header of 0 has no memory.
  CISTERN_FUNCTION word room_for(word header, unsigned size_class) const {
    bool serves = header != 0 && (blocks_in(header) == 0 || class_in(header) == size_class);
    return serves ? blocks_of(size_class) - blocks_in(header) : 0;
  }

  CISTERN_FUNCTION bool is_served(word bytes) const {
    return words_[VERSION] == 1 && bytes != 0 && bytes <= word(1) << words_[LARGEST_LOG];
  }

  CISTERN_FUNCTION unsigned class_of(word bytes) const {
    unsigned log = 64 - cuda::std::countl_zero(bytes - 1);
    return log < words_[SMALLEST_LOG] ? unsigned(words_[SMALLEST_LOG]) : log;
  }

  CISTERN_FUNCTION word blocks_of(unsigned size_class) const { return word(1) << (words_[SUPERBLOCK_LOG] - size_class); }
  CISTERN_FUNCTION word *record_of(word superblock) const {
    return words_ + words_[FIRST_RECORD] + superblock * words_[RECORD_WORDS];
  }

  CISTERN_FUNCTION static unsigned class_in(word header) { return unsigned(header & 63) - 1; }
  CISTERN_FUNCTION static word blocks_in(word header) { return (header & 0xFFFFFFFF) >> 6; }
  CISTERN_FUNCTION static word one_block(word bytes) { return bytes << 32 | 1 << 6; }
  CISTERN_FUNCTION static cuda::atomic_ref<word, Scope> atomic(word &at) { return cuda::atomic_ref<word, Scope>(at); }
  CISTERN_FUNCTION static word load(word &at) { return atomic(at).load(cuda::memory_order_relaxed); }

  word *words_;
};

using Slabs = BasicSlabs<cuda::thread_scope_system>;

}  // namespace cistern

#undef CISTERN_FUNCTION
#endif
