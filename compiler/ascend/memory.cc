#include "compiler/ascend/memory.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace kiln::ascend {
namespace {

using Names = Function::Names;

struct Memref {
  std::string name;
  std::string type;
};

std::string BufferType(const Place& place) {
  return absl::StrCat("memref<?x", TypeName(place.dtype), ">");
}

Memref View(const Place& place, const Int& offset, const std::vector<Int>& sizes,
            const std::vector<Int>& strides) {
  const auto join = [](const std::vector<Int>& list, const char* separator, auto text) {
    return absl::StrJoin(list, separator,
                         [&](std::string* out, const Int& n) { out->append((n.*text)()); });
  };
  const std::string type = absl::StrCat(
      "memref<", join(sizes, "x", &Int::InType), "x", TypeName(place.dtype), ", strided<[",
      join(strides, ", ", &Int::InType), "], offset: ", offset.InType(), ">>");
  return {offset.function->Let("memref.reinterpret_cast ", place.buffer, " to offset: [",
                               offset.InList(), "], sizes: [", join(sizes, ", ", &Int::InList),
                               "], strides: [", join(strides, ", ", &Int::InList),
                               "] : ", BufferType(place), " to ", type),
          type};
}

// The place's sides, with the one that is contiguous last; or none if the chip cannot copy it.
std::vector<int> CopyOrder(const Place& place) {
  for (int inner : {1, 0}) {
    const Dim& pitch = place.strides[1 - inner];
    if (place.strides[inner] != 1 || !pitch.IsProvablyNonNegative()) continue;
    return pitch == 0 ? std::vector{inner} : std::vector{1 - inner, inner};
  }
  return {};
}

Memref View(const Place& place, const std::vector<int>& order) {
  std::vector<Int> sizes;
  std::vector<Int> strides;
  for (int side : order) {
    sizes.push_back(place.extents[side]);
    strides.push_back(place.offset.function->Size(place.strides[side]));
  }
  return View(place, place.offset, sizes, strides);
}

bool IsTransposed(const std::vector<int>& order) { return order.size() == 2 && order[0] == 1; }

Tile CopyIn(const Place& place, const std::vector<int>& order) {
  Function& function = *place.offset.function;
  const Tile like(function, "", place.dtype, place.sides());
  std::string whole;
  std::string part;
  Names sizes;
  for (int side : order) {
    absl::StrAppend(&whole, function.tile_size()[side], "x");
    absl::StrAppend(&part, place.extents[side].InType(), "x");
    sizes.push_back(place.extents[side].InList());
  }
  absl::StrAppend(&whole, TypeName(place.dtype));
  const Memref source = View(place, order);
  const Memref room{function.Let("memref.alloc() : memref<", whole, ">"),
                    absl::StrCat("memref<", whole, ">")};
  Memref target = room;
  if (!Window(like, place.extents).is_whole) {
    const bool is_matrix = order.size() == 2;
    target.type =
        absl::StrCat("memref<", part, TypeName(place.dtype), ", strided<[",
                     is_matrix ? absl::StrCat(function.tile_size()[order[1]], ", ") : "", "1]>>");
    target.name = function.Let("memref.subview ", room.name, Slice(sizes), " : ", room.type, " to ",
                               target.type);
  }
  function.Line("memref.copy ", source.name, ", ", target.name, " : ", source.type, " to ",
                target.type);
  const std::string tensor =
      function.Let("bufferization.to_tensor ", room.name, " restrict writable : ", room.type);
  if (!IsTransposed(order)) return like.Named(tensor);
  return like.Named(function.Let("linalg.transpose ins(", tensor, " : tensor<", whole, ">) outs(",
                                 Tile::Empty(function, like.dtype, like.sides).name, " : ",
                                 like.Type(), ") permutation = [1, 0]"));
}

void CopyOut(const std::string& tensor, const std::string& type, const Memref& target,
             Function& function) {
  function.Line("bufferization.materialize_in_destination ", tensor, " in writable ", target.name,
                " : (", type, ", ", target.type, ") -> ()");
}

// Visits each element in use, given its offset and its subscripts in the tile.
using Visitor = absl::FunctionRef<Tiles(const Int&, const std::string&, const Tiles&)>;

Tiles ForEachElement(const Place& place, const Tiles& state, Visitor visit) {
  Function& function = *place.offset.function;
  const auto along = [&](int side, const Int& offset, const std::string& subscripts,
                         const Tiles& carried, Visitor inner) {
    if (!place.sides()[side]) return inner(offset, subscripts, carried);
    return Repeat(place.extents[side], carried, [&](const Int& i, const Tiles& now) {
      return inner(offset + i * function.Size(place.strides[side]),
                   absl::StrCat(subscripts, subscripts.empty() ? "" : ", ", i.name), now);
    });
  };
  return along(0, place.offset, "", state,
               [&](const Int& offset, const std::string& row, const Tiles& now) {
                 return along(1, offset, row, now, visit);
               });
}

Tile LoadScalar(const Place& place, const Int& offset) {
  Function& function = *offset.function;
  const Memref source = View(place, offset, {function.Size(1)}, {function.Size(1)});
  return {
      function,
      function.Let("memref.load ", source.name, "[", function.Size(0).name, "] : ", source.type),
      place.dtype};
}

// A plain store would go through a cache whose lines other cores may write too.
void StoreScalar(const Place& place, const Int& offset, const std::string& scalar) {
  Function& function = *offset.function;
  const std::string type = absl::StrCat("tensor<1x", TypeName(place.dtype), ">");
  const std::string tensor =
      function.Let("tensor.insert ", scalar, " into ", function.Let("tensor.empty() : ", type), "[",
                   function.Size(0).name, "] : ", type);
  CopyOut(tensor, type, View(place, offset, {function.Size(1)}, {function.Size(1)}), function);
}

}  // namespace

Tile Load(const Place& place) {
  if (place.sides() == Sides{}) return LoadScalar(place, place.offset);
  if (const std::vector<int> order = CopyOrder(place); !order.empty()) return CopyIn(place, order);
  Function& function = *place.offset.function;
  const auto insert = [&](const Int& offset, const std::string& subscripts, const Tiles& state) {
    const Tile& tile = state[0];
    return Tiles{tile.Named(function.Let("tensor.insert ", LoadScalar(place, offset).name, " into ",
                                         tile.name, "[", subscripts, "] : ", tile.Type()))};
  };
  return ForEachElement(place, {Tile::Empty(function, place.dtype, place.sides())}, insert)[0];
}

void Store(const Place& place, const Tile& value) {
  Function& function = *place.offset.function;
  const Tile tile = Spread(value, place.sides());
  if (const std::vector<int> order = CopyOrder(place); !order.empty() && !IsTransposed(order)) {
    const Window window(tile, place.extents);
    return CopyOut(window.Extract(tile), window.type, View(place, order), function);
  }
  ForEachElement(place, {}, [&](const Int& offset, const std::string& subscripts, const Tiles&) {
    StoreScalar(place, offset,
                value.is_scalar() ? value.name
                                  : function.Let("tensor.extract ", tile.name, "[", subscripts,
                                                 "] : ", tile.Type()));
    return Tiles{};
  });
}

}  // namespace kiln::ascend
