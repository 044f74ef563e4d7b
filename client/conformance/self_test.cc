#include "client/conformance/self_test.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/conformance/cases.h"
#include "client/conformance/functions.h"
#include "client/session.h"
#include "compiler/ir/text.h"
#include "process/byte_size.h"

namespace kiln::conformance {
namespace {

using Verdict = Finding::Verdict;
using Tensors = std::vector<Tensor>;

absl::StatusOr<Tensors> Launch(Session& session, const Tensors& inputs) {
  for (int i = 0; i < inputs.size(); ++i) ABSL_RETURN_IF_ERROR(session.Upload(i, inputs[i]));
  ABSL_ASSIGN_OR_RETURN(Session::Results first, session.Launch());
  ABSL_ASSIGN_OR_RETURN(const Session::Results second, session.Launch());
  if (!std::ranges::equal(first.outputs, second.outputs, {}, &Tensor::bytes, &Tensor::bytes)) {
    return absl::InternalError("two launches on the same inputs gave different bits");
  }
  return std::move(first.outputs);
}

// Each check gives the detail of its finding, or its failure.
class Tester {
 public:
  Tester(Client* client, const SelfTestOptions& options) : client_(*client), options_(options) {}

  absl::StatusOr<std::string> TimeCopy() {
    // Larger than any chip's last cache.
    const int64_t bytes = options_.quick ? 1 << 20 : 256 << 20;
    ABSL_ASSIGN_OR_RETURN(const auto session,
                          Open(ParseGraph("graph(x: float32[N]) { return x }").value()));
    ABSL_ASSIGN_OR_RETURN(const Tensor data, Tensor::Allocate({DType::kFloat32, {bytes / 4}}));
    for (int64_t i = 0; i < data.elements(); ++i) data.As<float>()[i] = i % 1'000'003;
    ABSL_RETURN_IF_ERROR(session->Upload(0, data));
    ABSL_ASSIGN_OR_RETURN(const Session::Results results, session->Launch(/*repeat=*/9));
    if (results.outputs.at(0).bytes() != data.bytes()) {
      return absl::InternalError("the copy differs from the original");
    }
    return absl::StrFormat("%.1f GB/s read and written, over %s",
                           2 * bytes / absl::ToDoubleNanoseconds(results.median),
                           FormatByteSize(bytes));
  }

  absl::StatusOr<std::string> Check(const Case& test) {
    const std::vector<int> lengths = test.LengthsThatMatter();
    ABSL_ASSIGN_OR_RETURN(double worst, Run(test, test.SymbolicGraph(), lengths));
    if (!options_.quick && lengths.size() > 1) {
      ABSL_ASSIGN_OR_RETURN(const double error,
                            Run(test, test.GraphAt(lengths.back()), {lengths.back()}));
      worst = std::max(worst, error);
    }
    if (test.tolerance == 0) return "";
    return absl::StrFormat("worst error %.2g, of %.2g allowed", worst, test.tolerance);
  }

  absl::StatusOr<std::string> Check(const Function& function) {
    const Tensors inputs = function.Inputs(options_.quick ? 1 << 14 : 1 << 21);
    ABSL_ASSIGN_OR_RETURN(const auto session, Open(function.SymbolicGraph()));
    ABSL_ASSIGN_OR_RETURN(const Tensors outputs, Launch(*session, inputs));
    const WorstError worst = function.Measure(inputs, outputs.at(0));
    const std::string detail = absl::StrFormat(
        "worst error %.2f ULP, of %g allowed: %s(%.9g%s) = %.9g", worst.ulps, function.max_ulps,
        function.op, worst.x, function.operands == 2 ? absl::StrFormat(", %.9g", worst.y) : "",
        worst.got);
    if (worst.ulps > function.max_ulps) return absl::InternalError(detail);
    return detail;
  }

 private:
  absl::StatusOr<std::unique_ptr<Session>> Open(Graph graph) {
    ABSL_ASSIGN_OR_RETURN(
        const CompiledProgram program,
        client_.Compile({std::move(graph)}, {.target = std::string(Name(options_.target))}));
    return Session::Open(client_.connection(), program);
  }

  absl::StatusOr<double> Run(const Case& test, Graph graph, const std::vector<int>& lengths) {
    ABSL_ASSIGN_OR_RETURN(const auto session, Open(std::move(graph)));
    double worst = 0;
    for (const int length : lengths) {
      ABSL_ASSIGN_OR_RETURN(const double error, test.Judge(Launch(*session, test.InputsAt(length))),
                            _ << "with " << test.GraphAt(length)[0].type.ToString());
      worst = std::max(worst, error);
    }
    return worst;
  }

  Client& client_;
  const SelfTestOptions options_;
};

Finding Conclude(std::string_view subject, const absl::StatusOr<std::string>& detail) {
  if (detail.ok()) return {Verdict::kPassed, std::string(subject), *detail};
  return {Verdict::kFailed, std::string(subject), std::string(detail.status().message())};
}

}  // namespace

void SelfTest(Client& client, const SelfTestOptions& options,
              absl::FunctionRef<void(const Finding&)> report) {
  Tester tester(&client, options);
  const absl::StatusOr<std::string> copy = tester.TimeCopy();
  report(Conclude("copy", copy));
  if (absl::IsFailedPrecondition(copy.status()) || absl::IsUnavailable(copy.status())) return;

  for (const Function& function : Functions()) {
    report(Conclude(function.op, tester.Check(function)));
  }
  for (const Case& test : Cases()) {
    if (test.is_huge && options.quick) continue;
    const absl::StatusOr<std::string> detail = tester.Check(test);
    Finding finding = Conclude(test.rule, detail);
    if (IsRefusalOfALackedType(detail.status(), test.SymbolicGraph(), options.target)) {
      finding.verdict = Verdict::kRefused;
    }
    report(finding);
  }
}

}  // namespace kiln::conformance
