#include "tests/ascend_sim/core/lanes.h"

#include <immintrin.h>

#include <cstring>
#include <vector>

#include "tests/ascend_sim/core/failure.h"

namespace kiln::ascend_sim {
namespace {

constexpr uint64_t kLowBitOfEachByte = 0x0101010101010101;

int64_t RowStart(const Operand& view, int64_t i, int64_t j) {
  return view.offset + i * view.strides[0] + j * view.strides[1];
}

Operand Dense(const Extents& sizes) {
  return {.sizes = sizes, .strides = {sizes[1] * sizes[2], sizes[2], 1}};
}

template <typename From, typename To>
[[gnu::noinline]] void Convert(const void* from_base, const Operand& from, void* to_base,
                               const Operand& to) {
  const int64_t length = to.sizes[2], from_step = from.strides[2], to_step = to.strides[2];
  if (length == 0) return;
  for (int64_t i = 0; i < to.sizes[0]; ++i) {
    for (int64_t j = 0; j < to.sizes[1]; ++j) {
      const From* in = static_cast<const From*>(from_base) + RowStart(from, i, j);
      To* out = static_cast<To*>(to_base) + RowStart(to, i, j);
      if (from_step == 1 && to_step == 1) {
        for (int64_t k = 0; k < length; ++k) out[k] = static_cast<To>(in[k]);
      } else if (from_step == 0 && to_step == 1) {
        const auto value = static_cast<To>(*in);
        for (int64_t k = 0; k < length; ++k) out[k] = value;
      } else {
#pragma clang loop vectorize(disable) unroll(disable)
        for (int64_t k = 0; k < length; ++k) out[k * to_step] = static_cast<To>(in[k * from_step]);
      }
    }
  }
}

// Calls `visit` with a null pointer to what stores the type.
template <typename Lane, typename Visit>
void WithStorage(Type type, Visit visit) {
  if constexpr (std::is_same_v<Lane, float>) {
    if (type == Type::kHalf) return visit(static_cast<_Float16*>(nullptr));
    if (type == Type::kBfloat) return visit(static_cast<Bfloat*>(nullptr));
    if (type == Type::kFloat) return visit(static_cast<float*>(nullptr));
    if (type == Type::kDouble) return visit(static_cast<double*>(nullptr));
  } else {
    if (type == Type::kInt8) return visit(static_cast<int8_t*>(nullptr));
    if (type == Type::kUint8) return visit(static_cast<uint8_t*>(nullptr));
    if (type == Type::kInt16) return visit(static_cast<int16_t*>(nullptr));
    if (type == Type::kUint16) return visit(static_cast<uint16_t*>(nullptr));
    if (type == Type::kInt32) return visit(static_cast<int32_t*>(nullptr));
    if (type == Type::kUint32) return visit(static_cast<uint32_t*>(nullptr));
    if (type == Type::kInt64 || type == Type::kUint64) return visit(static_cast<int64_t*>(nullptr));
  }
  Trap("the routine does not take this type");
}

// Calls `eight` for each whole byte of a mask and `one` for each other bit, with the bit's position
// in memory and its lane.
template <typename Eight, typename One>
void ForEachBit(const Operand& view, Eight eight, One one) {
  const int64_t length = view.sizes[2], step = view.strides[2];
  for (int64_t row = 0; row < view.rows(); ++row) {
    const int64_t start = RowStart(view, row / view.sizes[1], row % view.sizes[1]);
    const int64_t whole = step == 1 && start % 8 == 0 ? length / 8 * 8 : 0;
    for (int64_t k = 0; k < whole; k += 8) eight(start + k, row * length + k);
    for (int64_t k = whole; k < length; ++k) one(start + k * step, row * length + k);
  }
}

template <typename Lane>
void WriteNumbers(Core& core, const Operand& view, const Lane* lanes) {
  WithStorage<Lane>(view.type, [&]<typename Stored>(Stored*) {
    Convert<Lane, Stored>(lanes, Dense(view.sizes), core.Locate(view), view);
  });
}

}  // namespace

template <typename Lane>
Lane* Lanes(int slot, int64_t count) {
  thread_local std::vector<Lane> arrays[4];
  if (count > 1 << 24) Trap("a view of ", count, " elements cannot be on the chip");
  if (arrays[slot].size() < count) arrays[slot].resize(count);
  return arrays[slot].data();
}

template <typename Lane>
Lane* Read(Core& core, const Operand& view, int slot) {
  const uint8_t* memory = core.Locate(view);
  Lane* lanes = Lanes<Lane>(slot, view.count());
  if constexpr (std::is_same_v<Lane, uint8_t>) {
    ForEachBit(
        view,
        [=](int64_t bit, int64_t lane) {
          const uint64_t bytes = _pdep_u64(memory[bit >> 3], kLowBitOfEachByte);
          std::memcpy(lanes + lane, &bytes, 8);
        },
        [=](int64_t bit, int64_t lane) { lanes[lane] = memory[bit >> 3] >> (bit & 7) & 1; });
  } else {
    WithStorage<Lane>(view.type, [&]<typename Stored>(Stored*) {
      Convert<Stored, Lane>(memory, view, lanes, Dense(view.sizes));
    });
  }
  return lanes;
}

template float* Lanes(int, int64_t);
template int64_t* Lanes(int, int64_t);
template uint8_t* Lanes(int, int64_t);
template float* Read(Core&, const Operand&, int);
template int64_t* Read(Core&, const Operand&, int);
template uint8_t* Read(Core&, const Operand&, int);

void Write(Core& core, const Operand& view, const float* lanes) { WriteNumbers(core, view, lanes); }

void Write(Core& core, const Operand& view, const int64_t* lanes) {
  WriteNumbers(core, view, lanes);
}

void Write(Core& core, const Operand& view, const uint8_t* lanes) {
  uint8_t* memory = core.Locate(view);
  ForEachBit(
      view,
      [=](int64_t bit, int64_t lane) {
        uint64_t bytes;
        std::memcpy(&bytes, lanes + lane, 8);
        memory[bit >> 3] = _pext_u64(bytes, kLowBitOfEachByte);
      },
      [=](int64_t bit, int64_t lane) {
        memory[bit >> 3] = (memory[bit >> 3] & ~(1 << (bit & 7))) | (lanes[lane] & 1) << (bit & 7);
      });
}

void Copy(Core& core, const Operand& from, const Operand& to) {
  const int bits = Bits(to.type);
  if (bits == 1) return Write(core, to, Read<uint8_t>(core, from, 0));
  const auto convert = bits == 8    ? Convert<uint8_t, uint8_t>
                       : bits == 16 ? Convert<uint16_t, uint16_t>
                       : bits == 32 ? Convert<float, float>
                                    : Convert<int64_t, int64_t>;
  convert(core.Locate(from), from, core.Locate(to), to);
}

}  // namespace kiln::ascend_sim
