// The sm_90a instructions that CUDA C++ has no words for. The tests' emulator has its own version of this file.
#pragma once

#include "cuda/scalar.cuh"

// Compiled for another architecture, the kernels are empty.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define DEBLURKIT_HOPPER 1
#else
#define DEBLURKIT_HOPPER 0
#endif

namespace deblurkit::gpu::hopper {

DEBLURKIT_DEVICE uint32_t address_of(const void* shared) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(shared));
}

template <int Count>
DEBLURKIT_DEVICE void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count>
DEBLURKIT_DEVICE void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

// A numbered barrier opens once `threads` have either waited at it or passed it.
DEBLURKIT_DEVICE void wait_at(int barrier, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}
DEBLURKIT_DEVICE void pass(int barrier, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

// A barrier in shared memory, which changes phase after each `arrivals`.
struct Signal {
  uint64_t state;

  DEBLURKIT_DEVICE void start(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address_of(this)), "r"(arrivals) : "memory");
  }

  DEBLURKIT_DEVICE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address_of(this)) : "memory");
  }

  // Until the phase of this parity is over.
  DEBLURKIT_DEVICE void wait(int parity) {
    asm volatile(
        "{ .reg .pred over;\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
        "@!over bra again; }" ::"r"(address_of(this)),
        "r"(parity)
        : "memory");
  }

  // Has the copy engine fill shared memory, and arrive when it is done.
  DEBLURKIT_DEVICE void arrive_with(void* to, const void* from, int bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %3;\n"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2], %3, [%0];" ::"r"(
            address_of(this)),
        "r"(address_of(to)), "l"(from), "r"(bytes)
        : "memory");
  }
};

// Starts to copy 16 bytes into shared memory, or zeros unless `present`.
DEBLURKIT_DEVICE void start_copy(void* to, const void* from, bool present) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address_of(to)), "l"(from), "r"(present ? 16 : 0)
               : "memory");
}

// Waits for this thread's copies, and shows what it wrote to shared memory to the tensor cores and the copy engine.
DEBLURKIT_DEVICE void finish_writes() {
  asm volatile("cp.async.wait_all; fence.proxy.async.shared::cta;" ::: "memory");
}

// A thread's share of a 64 × 112 product. Of its warp's 16 rows, lane l has rows l / 4 and l / 4 + 8; and of each 8
// columns, 2 (l % 4) and the next. values[4 j + 2 h + e] is the h-th of those rows and the e-th column of the j-th 8.
struct Sums {
  float values[56];
};

// A matrix in shared memory with rows of 128 bytes, in which each row's 16-byte packets are permuted by `^ row % 8`.
DEBLURKIT_DEVICE uint64_t swizzled_matrix(const void* first) {
  constexpr uint64_t kSwizzle = uint64_t{1} << 62, kEightRows = uint64_t{1024 / 16} << 32, kUnused = 1 << 16;
  return kSwizzle | kEightRows | kUnused | address_of(first) % (1 << 18) / 16;
}

#define DEBLURKIT_FOUR(at) \
  "+f"(sums.values[at]), "+f"(sums.values[at + 1]), "+f"(sums.values[at + 2]), "+f"(sums.values[at + 3])
#define DEBLURKIT_EIGHT(at) DEBLURKIT_FOUR(at), DEBLURKIT_FOUR(at + 4)
#define DEBLURKIT_SUMS                                                                                   \
  DEBLURKIT_EIGHT(0), DEBLURKIT_EIGHT(8), DEBLURKIT_EIGHT(16), DEBLURKIT_EIGHT(24), DEBLURKIT_EIGHT(32), \
      DEBLURKIT_EIGHT(40), DEBLURKIT_EIGHT(48)
#define DEBLURKIT_MULTIPLY(type)                                                                    \
  asm volatile(                                                                                     \
      "{ .reg .pred add; setp.ne.b32 add, %58, 0;\n"                                                \
      "wgmma.mma_async.sync.aligned.m64n112k16.f32." type "." type                                  \
      " {"                                                                                          \
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, "  \
      "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, "  \
      "%38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55}, " \
      "%56, %57, add, 1, 1, 0, 0; }"                                                                \
      : DEBLURKIT_SUMS                                                                              \
      : "l"(rows + 2 * step), "l"(columns + 2 * step), "r"(int{add}))

// Four warps together start to set `sums` to, or `add` to it, the product of 64 rows and 112 columns over the
// step-th 16 terms.
template <class T>
DEBLURKIT_DEVICE void start_product(Sums& sums, uint64_t rows, uint64_t columns, int step, bool add) {
  if constexpr (std::is_same_v<T, __half>) {
    DEBLURKIT_MULTIPLY("f16");
  } else {
    DEBLURKIT_MULTIPLY("bf16");
  }
}

// Products go in batches.
DEBLURKIT_DEVICE void open_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEBLURKIT_DEVICE void close_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Unfinished>
DEBLURKIT_DEVICE void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Unfinished) : "memory");
}

// Keeps the compiler from moving a use of `sums` across this point.
DEBLURKIT_DEVICE void pin(Sums& sums) { asm volatile("" : DEBLURKIT_SUMS::"memory"); }

#undef DEBLURKIT_FOUR
#undef DEBLURKIT_EIGHT
#undef DEBLURKIT_SUMS
#undef DEBLURKIT_MULTIPLY

}  // namespace deblurkit::gpu::hopper
