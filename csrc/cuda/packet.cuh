// Adjacent elements that a thread moves in one instruction.
#pragma once

#include <cstring>
#include <initializer_list>

#include "cuda/scalar.cuh"

namespace deblurkit::gpu {

template <class T>
constexpr int kWidePacket = sizeof(uint4) / sizeof(T);

// N elements as they lie in memory. A thread waits for a load only when it first takes an element out.
template <class T, int N>
struct Packet {
  static constexpr int kBytes = N * sizeof(T);
  using Bits =
      std::conditional_t<kBytes == 2, unsigned short,
                         std::conditional_t<kBytes == 4, unsigned, std::conditional_t<kBytes == 8, uint2, uint4>>>;
  static_assert(sizeof(Bits) == kBytes);

  Bits bits;

  // These two are plain accesses of device memory, but ones that the compiler cannot split into narrower ones.
  DEBLURKIT_DEVICE static Packet read(const T* from) { return {__ldca(reinterpret_cast<const Bits*>(from))}; }
  DEBLURKIT_DEVICE void write(T* to) const { __stwb(reinterpret_cast<Bits*>(to), bits); }

  // For what is needed once: the caches drop it first.
  DEBLURKIT_DEVICE static Packet read_once(const T* from) { return {__ldcs(reinterpret_cast<const Bits*>(from))}; }
  DEBLURKIT_DEVICE void write_once(T* to) const { __stcs(reinterpret_cast<Bits*>(to), bits); }

  // Of value(0) to value(N - 1), rounded.
  template <class Value>
  DEBLURKIT_DEVICE static Packet of(Value value) {
    Packet packet;
    if constexpr (sizeof(T) == 2 && N > 1) {
      decltype(narrow_pair<T>(0, 0)) pairs[N / 2];
      unrolled<N / 2>([&](int i) { pairs[i] = narrow_pair<T>(value(2 * i), value(2 * i + 1)); });
      memcpy(&packet.bits, pairs, kBytes);
    } else {
      T elements[N];
      unrolled<N>([&](int i) { elements[i] = narrow<T>(value(i)); });
      memcpy(&packet.bits, elements, kBytes);
    }
    return packet;
  }

  // Of elements of any type that lie `step` apart.
  template <class From>
  DEBLURKIT_DEVICE static Packet gather(const From* from, int64_t step) {
    return of([&](int i) { return widen(from[i * step]); });
  }

  template <class To>
  DEBLURKIT_DEVICE void scatter(To* to, int64_t step) const {
    unrolled<N>([&](int i) { assign(to[i * step], (*this)[i]); });
  }

  DEBLURKIT_DEVICE Accumulator<T> operator[](int index) const {
    T elements[N];
    memcpy(static_cast<void*>(elements), &bits, kBytes);
    return widen(elements[index]);
  }
};

template <int N, class T>
DEBLURKIT_DEVICE void load_packet(const T* from, Accumulator<T>* values) {
  const auto packet = Packet<T, N>::read(from);
  unrolled<N>([&](int i) { values[i] = packet[i]; });
}

template <int N, class T>
DEBLURKIT_DEVICE void store_packet(T* to, const Accumulator<T>* values) {
  Packet<T, N>::of([&](int i) { return values[i]; }).write(to);
}

// Whether packets of N tile every run of `run` elements in these dense tensors.
template <class T, int N = kWidePacket<T>>
bool fits_packets(int64_t run, std::initializer_list<const void*> tensors) {
  bool fits = run % N == 0;
  for (const void* data : tensors) fits = fits && reinterpret_cast<uintptr_t>(data) % (N * sizeof(T)) == 0;
  return fits;
}

// Calls body(T{}, std::integral_constant) with the element type and the widest packet that fits.
template <class Body>
void with_packet(Dtype dtype, int64_t run, std::initializer_list<const void*> tensors, Body body) {
  with_type(dtype, [&](auto element) {
    using T = decltype(element);
    if (fits_packets<T>(run, tensors)) return body(element, std::integral_constant<int, kWidePacket<T>>{});
    body(element, std::integral_constant<int, 1>{});
  });
}

}  // namespace deblurkit::gpu
