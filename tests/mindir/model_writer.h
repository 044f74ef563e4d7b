#ifndef KILN_TESTS_MINDIR_MODEL_WRITER_H_
#define KILN_TESTS_MINDIR_MODEL_WRITER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "proto/mind_ir.pb.h"

namespace kiln::mindir {

// Writes MindIR as MindSpore 2.10 does, with float32 tensors. Each function that adds a value gives
// its name, and the last node is the result.
class ModelWriter {
 public:
  using Sizes = std::vector<int64_t>;

  // MindSpore's names start with the graph's, which differs from one export to the next.
  explicit ModelWriter(std::string_view graph_name = "net_1");

  std::string Input(std::string_view name, const Sizes& shape);
  std::string Weight(std::string_view name, const std::vector<float>& values);
  std::string Integer(int64_t value);
  std::string Integers(const Sizes& values);
  // By default the result is not checked. `attributes` are those of a Primitive, in Protobuf's text
  // format.
  std::string Op(std::string_view op, const std::vector<std::string>& operands,
                 const Sizes& shape = {-2}, const std::string& attributes = "");

  wire::Model& model() { return model_; }
  std::string bytes() const { return model_.SerializeAsString(); }

 private:
  std::string Qualified(std::string_view name) const;
  wire::Attribute& AddNode(std::string_view op, std::string_view attribute);
  std::string Last() const { return model_.graph().outputs(0).name(); }

  wire::Model model_;
};

}  // namespace kiln::mindir

#endif  // KILN_TESTS_MINDIR_MODEL_WRITER_H_
