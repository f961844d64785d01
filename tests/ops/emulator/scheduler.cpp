// Runs a grid as fibers, each until it must wait. Threads and blocks go in ascending order, or descending if
// EMULATOR_REVERSED is set: a missing barrier then shows as a difference between the two. Shared memory starts as NaNs.
#include <ucontext.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "cuda_runtime.h"

namespace emulator {
namespace {

constexpr size_t kStackBytes = 64 << 10, kWarp = 32, kSharedWithoutAsking = 48 << 10;
constexpr int kMostIdleRounds = 100;

struct Barrier {
  unsigned arrived = 0, openings = 0;
};

struct Fiber {
  ucontext_t context;
  const std::function<bool()>* ready;  // null if it may run
  bool ended;
  uint64_t collectives;  // a hash of the warp-wide calls so far
  uint32_t offered[2];   // to the last two shuffles
  char stack[kStackBytes];
};

struct Block {
  std::vector<std::unique_ptr<Fiber>> fibers;
  std::unique_ptr<unsigned char, decltype(&std::free)> shared{nullptr, std::free};
  std::vector<Barrier> numbered, warps;
  unsigned running;
};

std::mutex one_launch_at_a_time;
std::map<const void*, size_t> allowed_shared_bytes;
Block resident[kProcessors];
Block* block;
Fiber* fiber;
Barrier grid_barrier;
ucontext_t scheduler;
const std::function<void()>* kernel_body;
cudaError_t failure;
bool reversed, cooperating;
uint64_t round, events;  // events are arrivals at barriers and ends of threads

void arrive(Barrier& barrier, unsigned threads, bool wait) {
  const unsigned before = barrier.openings;
  ++events;
  if (++barrier.arrived == threads) barrier = {0, before + 1};
  if (wait) wait_until([&] { return barrier.openings != before; });
}

void run_fiber() {
  (*kernel_body)();
  fiber->ended = true;
  --block->running, ++events;
}

void start(Block& fresh, size_t shared_bytes) {
  void* shared = nullptr;
  if (shared_bytes && posix_memalign(&shared, 1024, shared_bytes) == 0) std::memset(shared, 0xff, shared_bytes);
  fresh.shared.reset(static_cast<unsigned char*>(shared));
  fresh.numbered.assign(16, {});
  fresh.warps.assign(blockDim.x / kWarp, {});
  fresh.running = blockDim.x;
  while (fresh.fibers.size() < blockDim.x) fresh.fibers.emplace_back(new Fiber);
  for (unsigned index = 0; index < blockDim.x; ++index) {
    Fiber& thread = *fresh.fibers[index];
    thread.ready = nullptr, thread.ended = false, thread.collectives = 0;
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack, 0, kStackBytes};
    thread.context.uc_link = &scheduler;
    makecontext(&thread.context, run_fiber, 0);
    // Given a stack's size, AddressSanitizer would clear its shadow at every switch, which is most of the run time.
    thread.context.uc_stack.ss_size = 0;
  }
}

unsigned in_order(unsigned step, unsigned count) { return reversed ? count - 1 - step : step; }

// Runs a block as far as it can go without the others. Returns whether it has ended.
bool advance(Block& current, unsigned index) {
  block = &current;
  blockIdx.x = index;
  for (bool moved = true; moved && !failure;) {
    moved = false;
    for (unsigned step = 0; step < blockDim.x; ++step) {
      threadIdx.x = in_order(step, blockDim.x);
      fiber = current.fibers[threadIdx.x].get();
      if (fiber->ended || (fiber->ready && !(*fiber->ready)())) continue;
      swapcontext(&scheduler, &fiber->context);
      moved = true;
    }
  }
  for (unsigned thread = 0; current.running == 0 && thread < blockDim.x; ++thread) {
    require(current.fibers[thread]->collectives == current.fibers[thread / kWarp * kWarp]->collectives,
            "the threads of a warp made different wmma calls");
  }
  return current.running == 0;
}

void run_together(unsigned first, unsigned blocks, size_t shared_bytes) {
  for (unsigned index = 0; index < blocks; ++index) start(resident[index], shared_bytes);
  for (unsigned ended = 0, idle = 0; !failure && ended < blocks; ++round) {
    const uint64_t before = events;
    ended = 0;
    for (unsigned step = 0; step < blocks; ++step) {
      ended += advance(resident[in_order(step, blocks)], first + in_order(step, blocks));
    }
    idle = events == before ? idle + 1 : 0;
    require(idle < kMostIdleRounds, "threads wait for something that never comes");
  }
}

}  // namespace

void require(bool condition, const char* message) {
  if (!condition && !failure) failure = message;
}

void collective(const void* address, unsigned stride) {
  fiber->collectives = fiber->collectives * 1000003 + reinterpret_cast<uintptr_t>(address) + stride + 1;
}

void wait_until(const std::function<bool()>& ready) {
  fiber->ready = &ready;
  swapcontext(&fiber->context, &scheduler);
}

void arrive_at(int barrier, unsigned threads, bool wait) { arrive(block->numbered[barrier], threads, wait); }

void wait_for_grid() {
  require(cooperating, "a grid barrier needs a cooperative launch");
  arrive(grid_barrier, gridDim.x * blockDim.x, true);
}

uint32_t shuffle(uint32_t value, unsigned from_lane) {
  Barrier& warp = block->warps[threadIdx.x / kWarp];
  const unsigned turn = warp.openings % 2;
  fiber->offered[turn] = value;
  arrive(warp, kWarp, true);
  return block->fibers[threadIdx.x / kWarp * kWarp + from_lane]->offered[turn];
}

cudaError_t allow_shared_memory(const void* kernel, size_t bytes) {
  const std::lock_guard<std::mutex> lock(one_launch_at_a_time);
  allowed_shared_bytes[kernel] = bytes;
  return cudaSuccess;
}

cudaError_t launch(const void* kernel, const std::function<void()>& body, unsigned blocks, unsigned threads,
                   size_t shared_bytes, bool cooperative) {
  const std::lock_guard<std::mutex> lock(one_launch_at_a_time);
  if (blocks == 0 || threads == 0 || threads > 1024 || threads % kWarp) return "invalid configuration";
  if (cooperative && blocks > kProcessors) return "too many blocks in a cooperative launch";
  if (shared_bytes > kSharedWithoutAsking && shared_bytes > allowed_shared_bytes[kernel])
    return "too much shared memory";
  kernel_body = &body;
  failure = cudaSuccess;
  reversed = std::getenv("EMULATOR_REVERSED") != nullptr, cooperating = cooperative;
  gridDim.x = blocks, blockDim.x = threads;
  grid_barrier = {};
  const unsigned at_once = cooperative ? blocks : 1;
  for (unsigned step = 0; !failure && step < blocks / at_once; ++step) {
    run_together(in_order(step, blocks / at_once), at_once, shared_bytes);
  }
  return failure;
}

}  // namespace emulator

void __nanosleep(unsigned) {
  emulator::wait_until([now = emulator::round] { return emulator::round != now; });
}

unsigned char* shared_memory() { return emulator::block->shared.get(); }
