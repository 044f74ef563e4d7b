// Stats are printed by reflection, so a field that is added to the message shows up here.

#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/commands.h"
#include "client/cli/json_string.h"
#include "client/cli/server_options.h"
#include "client/client.h"
#include "process/byte_size.h"
#include "proto/compiler.pb.h"

namespace kiln {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// The value of an integer, real or string field. Protobuf's own JSON would quote the integers.
std::string Scalar(const Message& message, const FieldDescriptor* field, bool json) {
  const auto& reflection = *message.GetReflection();
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    const std::string text = reflection.GetString(message, field);
    return json ? JsonString(text) : text;
  }
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) {
    return absl::StrFormat("%.3f", reflection.GetDouble(message, field));
  }
  const int64_t number = reflection.GetInt64(message, field);
  return !json && field->name().ends_with("bytes") ? FormatByteSize(number) : absl::StrCat(number);
}

std::vector<const FieldDescriptor*> ScalarFields(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    if (!field->is_repeated()) fields.push_back(field);
  }
  return fields;
}

std::string JsonMembers(const Message& message) {
  return absl::StrJoin(ScalarFields(message), ", ", [&](std::string* out, const auto* field) {
    absl::StrAppend(out, JsonString(field->name()), ": ", Scalar(message, field, true));
  });
}

void PrintJson(const v1::Stats& stats) {
  absl::PrintF("{%s, \"tiers\": [%s]}\n", JsonMembers(stats),
               absl::StrJoin(stats.tiers(), ", ", [](std::string* out, const Message& tier) {
                 absl::StrAppend(out, "{", JsonMembers(tier), "}");
               }));
}

void PrintText(const v1::Stats& stats) {
  const auto label = [](const FieldDescriptor* field) {
    return absl::StrReplaceAll(field->name(), {{"_", " "}});
  };
  for (const FieldDescriptor* field : ScalarFields(stats)) {
    absl::PrintF("%-18s %s\n", label(field), Scalar(stats, field, false));
  }
  absl::PrintF("\n");
  for (const FieldDescriptor* field : ScalarFields(v1::Stats::Tier::default_instance())) {
    absl::PrintF("%-18s", field->name() == "name" ? "cache tier" : label(field));
    for (const Message& tier : stats.tiers()) absl::PrintF(" %10s", Scalar(tier, field, false));
    absl::PrintF("\n");
  }
}

}  // namespace

absl::Status StatsCommand(CommandLine& line) {
  Connection::Options server;
  bool json = false;
  AddServerOptions(line, &server);
  line.Flag("--json", &json, "Print one line of JSON");
  line.Parse();

  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Connect(server));
  ABSL_ASSIGN_OR_RETURN(const v1::Stats stats, client->GetStats());
  (json ? PrintJson : PrintText)(stats);
  return absl::OkStatus();
}

}  // namespace kiln
