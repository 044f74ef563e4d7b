// How MindSpore's ops map onto the op table. One that the table has under the same name, with the
// same operands, needs no rule of its own.

#ifndef KILN_COMPILER_MINDIR_RULES_H_
#define KILN_COMPILER_MINDIR_RULES_H_

#include <cstdint>
#include <string_view>
#include <vector>

namespace kiln::mindir {

class Call;
class Item;

// Adds the rule's target on the call's operands.
Item ReadTableOp(Call& call);

struct Rule {
  enum class Effect : uint8_t {
    kNone,
    // The result shares the memory of the first operand.
    kView,
    // The result overwrites the first operand.
    kInPlace,
  };

  std::string_view op;
  // For each operand, the option that it is, or "_". By default, what the table says of `target`.
  std::string_view operands;
  Item (*read)(Call&) = ReadTableOp;
  // The table's op, if it has another name.
  std::string_view target;
  Effect effect = Effect::kNone;
};

// Null if the op is not supported. Tuples, states and calls are GraphReader's, and have no rules.
const Rule* FindRule(std::string_view op);
const std::vector<Rule>& AllRules();

// Whether Kiln has the function of shapes that a ShapeCalc op names.
bool HasShapeFunction(std::string_view name);

std::vector<Rule> MathRules();
std::vector<Rule> ScalarRules();
std::vector<Rule> ShapeRules();
std::vector<Rule> WindowRules();

}  // namespace kiln::mindir

#endif  // KILN_COMPILER_MINDIR_RULES_H_
