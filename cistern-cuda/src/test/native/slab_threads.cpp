// The kernel header on real host threads, for a test that runs Java's threads on the same pool.
#include <atomic>
#include <barrier>
#include <cistern/slabs.cuh>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

using cistern::word;

namespace {

// Stands in for a warp, so that the path on which one thread reserves for many runs without a GPU.
struct Team {
  explicit Team(unsigned size) : size(size), meeting(size) {}
  unsigned size;
  std::barrier<> meeting;
  word passed = 0;
};

struct Member {
  Team &team;
  unsigned place;

  unsigned size() const { return team.size; }
  unsigned rank() const { return place; }
  word spread() const { return reinterpret_cast<word>(&team); }
  word from_leader(word value) const {
    if (place == 0) team.passed = value;
    team.meeting.arrive_and_wait();
    value = team.passed;
    team.meeting.arrive_and_wait();
    return value;
  }
};

struct Held {
  unsigned char *bytes = nullptr;
  word size = 0;
  unsigned char stamp = 0;
};

}  // namespace

// Each thread replaces its blocks at random, stamping every byte. Returns the blocks served, or -1 if a stamp was lost
// or a free refused. As a team, the threads ask together for the same sizes.
extern "C" long slab_churn(void *state, long threads, long is_team, long steps, long max_bytes) {
  cistern::Slabs slabs(state);
  Team team(threads);
  std::atomic<long> served = 0, faults = 0;
  auto work = [&](unsigned place) {
    std::minstd_rand sizes(is_team ? 1 : place + 1), choices(place + 100);
    std::vector<Held> held(16);
    auto release = [&](Held &one) {
      for (word at = 0; one.bytes && at < one.size; at++) faults += one.bytes[at] != one.stamp;
      faults += one.bytes && !slabs.deallocate(one.bytes, one.size);
    };
    for (long step = 0; step < steps; step++) {
      Held &one = held[choices() % held.size()];
      release(one);
      one.size = 1 + sizes() % (max_bytes >> sizes() % 4);
      void *block = is_team ? slabs.allocate_as(Member{team, place}, one.size) : slabs.allocate(one.size);
      one.bytes = static_cast<unsigned char *>(block);
      one.stamp = choices();
      if (block) std::memset(block, one.stamp, one.size), served++;
    }
    for (Held &one : held) release(one);
  };
  std::vector<std::thread> running;
  for (unsigned place = 0; place < threads; place++) running.emplace_back(work, place);
  for (std::thread &thread : running) thread.join();
  return faults ? -1 : served.load();
}

extern "C" void *slab_allocate(void *state, word bytes) { return cistern::Slabs(state).allocate(bytes); }
extern "C" long slab_free(void *state, void *block, word bytes) { return cistern::Slabs(state).deallocate(block, bytes); }
extern "C" word slab_block_bytes(void *state, word bytes) { return cistern::Slabs(state).block_bytes(bytes); }
