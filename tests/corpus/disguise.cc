#include "tests/corpus/disguise.h"

#include <functional>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"

namespace kiln {
namespace {

using nlohmann::json;

void ForEachTensorName(json& value, const std::function<void(json&)>& visit) {
  if (value.contains("tensor_name")) return visit(value["tensor_name"]);
  if (!value.is_structured()) return;
  for (json& child : value) ForEachTensorName(child, visit);
}

json Shuffle(json ops, std::mt19937_64& random) {
  std::map<std::string, int> producers;
  std::vector<std::vector<int>> users(ops.size());
  std::vector<int> waiting(ops.size());
  std::vector<int> ready;
  for (int i = 0; i < ops.size(); ++i) {
    ForEachTensorName(ops[i]["input_desc"], [&](json& name) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) return;
      users[producer->second].push_back(i);
      ++waiting[i];
    });
    ForEachTensorName(ops[i]["output_desc"], [&](json& name) { producers[name] = i; });
    if (waiting[i] == 0) ready.push_back(i);
  }
  json shuffled = json::array();
  while (!ready.empty()) {
    std::swap(ready[random() % ready.size()], ready.back());
    const int next = ready.back();
    ready.pop_back();
    shuffled.push_back(std::move(ops[next]));
    for (int user : users[next]) {
      if (--waiting[user] == 0) ready.push_back(user);
    }
  }
  return shuffled;
}

}  // namespace

std::string Disguise(std::string_view kernel_info, uint64_t seed) {
  std::mt19937_64 random(seed);
  json kernel = json::parse(kernel_info);
  kernel["op"] = "Disguised";
  kernel["op_desc"] = Shuffle(std::move(kernel["op_desc"]), random);
  std::map<std::string, uint64_t> numbers;
  ForEachTensorName(kernel, [&](json& name) {
    name = absl::StrCat("t", numbers.emplace(name, random()).first->second);
  });
  return kernel.dump();
}

}  // namespace kiln
