#include "process/command_line.h"

#include <cstdlib>
#include <iostream>
#include <set>

#include "CLI/CLI.hpp"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "process/byte_size.h"

namespace kiln {
namespace {

// Adds an option whose text `read` stores, or refuses by returning false.
CLI::Option* AddParsed(CLI::App& app, const std::string& name, const std::string& help,
                       const std::string& expected, std::function<bool(const std::string&)> read) {
  return app.add_option_function<std::string>(
      name,
      [=](const std::string& text) {
        if (read(text)) return;
        throw CLI::ValidationError(name, absl::StrCat("'", text, "' is not ", expected));
      },
      help);
}

bool ParseTime(std::string_view text, absl::Duration* time) {
  double days = 0;
  if (!text.ends_with('d')) return absl::ParseDuration(text, time);
  if (!absl::SimpleAtod(text.substr(0, text.size() - 1), &days)) return false;
  *time = days * absl::Hours(24);
  return true;
}

// An unknown option's value is left out, since --token=... is a likely guess and errors are logged.
std::string Complaint(const CLI::App& app, const CLI::ParseError& error) {
  if (error.get_exit_code() != static_cast<int>(CLI::ExitCodes::ExtrasError)) return error.what();
  for (const std::string& word : app.remaining()) {
    if (word.starts_with("--") && word != "--") {
      return "there is no option " + word.substr(0, word.find('='));
    }
  }
  return std::string(absl::StripPrefix(error.what(), app.get_name() + ": "));
}

}  // namespace

CommandLine::CommandLine(std::string name, std::string summary, std::vector<std::string> arguments)
    : app_(std::make_unique<CLI::App>(std::move(summary), std::move(name))),
      arguments_(std::move(arguments)) {
  app_->option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

CommandLine::~CommandLine() = default;

void CommandLine::Argument(std::string name, std::string* value, std::string help) {
  app_->add_option(name, *value, help)->required()->type_name("");
}

void CommandLine::Argument(std::string name, std::vector<std::string>* values, std::string help) {
  app_->add_option(name, *values, help)->required()->take_all()->type_name("");
}

void CommandLine::Flag(std::string name, bool* value, std::string help) {
  app_->add_flag(name, *value, help);
}

void CommandLine::Option(std::string name, std::string* value, std::string help,
                         std::string placeholder) {
  CLI::Option* option = app_->add_option(name, *value, help);
  option->type_name(placeholder)->default_str(*value);
  // Otherwise --tokens-file=$UNSET would start a server that asks for no token.
  if (placeholder != "FILE") return;
  option->check([](const std::string& path) -> std::string {
    return path.empty() ? "the file's name is empty" : "";
  });
}

void CommandLine::Option(std::string name, std::vector<std::string>* values, std::string help,
                         std::string placeholder) {
  app_->add_option(name, *values, help)
      ->type_name(placeholder)
      ->take_all()
      ->allow_extra_args(false);
}

void CommandLine::Option(std::string name, int* value, std::string help, int minimum, int maximum) {
  const std::string expected = maximum == INT32_MAX
                                   ? absl::StrCat("a whole number of at least ", minimum)
                                   : absl::StrCat("a whole number from ", minimum, " to ", maximum);
  const auto read = [=](const std::string& text) {
    return absl::SimpleAtoi(text, value) && *value >= minimum && *value <= maximum;
  };
  AddParsed(*app_, name, help, expected, read)->type_name("N")->default_str(absl::StrCat(*value));
}

void CommandLine::Option(std::string name, absl::Duration* value, std::string help) {
  const auto read = [=](const std::string& text) {
    return ParseTime(text, value) && *value >= absl::ZeroDuration();
  };
  AddParsed(*app_, name, help, "a time such as 250ms, 90s, 12h or 7d", read)
      ->type_name("TIME")
      ->default_str(absl::FormatDuration(*value));
}

void CommandLine::ListOption(std::string name, std::vector<int>* values, std::string help) {
  const auto read = [=](const std::string& text) {
    std::set<int> numbers;
    for (const std::string_view word : absl::StrSplit(text, ',')) {
      int number = 0;
      if (!absl::SimpleAtoi(word, &number) || number < 0) return false;
      numbers.insert(number);
    }
    values->assign(numbers.begin(), numbers.end());
    return true;
  };
  AddParsed(*app_, name, help, "a list of numbers such as 0,1", read)->type_name("N,...");
}

void CommandLine::SizeOption(std::string name, int64_t* bytes, std::string help) {
  const auto read = [=](const std::string& text) {
    *bytes = ParseByteSize(text).value_or(-1);
    return *bytes >= 0;
  };
  AddParsed(*app_, name, help, "a size such as 512MiB or 10GiB", read)
      ->type_name("SIZE")
      ->default_str(FormatByteSize(*bytes));
}

void CommandLine::Parse() {
  // CLI11 wants the words backwards, and would give an empty "--flags=" the next word as its value.
  std::vector<std::string> words;
  for (auto word = arguments_.rbegin(); word != arguments_.rend(); ++word) {
    if (absl::StartsWith(*word, "--") && word->find('=') == word->size() - 1) words.emplace_back();
    words.push_back(*word);
  }
  try {
    app_->parse(std::move(words));
  } catch (const CLI::CallForHelp&) {
    std::cout << app_->help();
    std::exit(0);
  } catch (const CLI::ParseError& error) {
    std::cerr << app_->get_name() << ": " << Complaint(*app_, error) << "\nTry '"
              << app_->get_name() << " --help'.\n";
    std::exit(2);
  }
}

}  // namespace kiln
