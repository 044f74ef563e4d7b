#ifndef KILN_PROCESS_COMMAND_LINE_H_
#define KILN_PROCESS_COMMAND_LINE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace CLI {
class App;
}

namespace kiln {

// Binds a command's arguments to variables, whose present values are the defaults.
//
//   line.Argument("FILE", &files, "Graphs to compile");
//   line.Option("--target", &target, "What to compile for", "TARGET");
//   line.Parse();
class CommandLine {
 public:
  // `name` is what the user typed, such as "kiln compile"; `arguments` are the words after it.
  CommandLine(std::string name, std::string summary, std::vector<std::string> arguments);
  ~CommandLine();

  // Required positional arguments: exactly one, or one or more.
  void Argument(std::string name, std::string* value, std::string help);
  void Argument(std::string name, std::vector<std::string>* values, std::string help);

  void Flag(std::string name, bool* value, std::string help);
  // `placeholder` stands for the value in the help, as "DIR" does.
  void Option(std::string name, std::string* value, std::string help,
              std::string placeholder = "TEXT");
  // May be given many times, with one value each.
  void Option(std::string name, std::vector<std::string>* values, std::string help,
              std::string placeholder = "TEXT");
  void Option(std::string name, int* value, std::string help, int minimum = 0,
              int maximum = INT32_MAX);
  // Written as "90s" or "250ms".
  void Option(std::string name, absl::Duration* value, std::string help);
  // Written as "0,2,3". The numbers come out ascending and distinct, and none is negative.
  void ListOption(std::string name, std::vector<int>* values, std::string help);
  // Written as "4096", "512MiB" or "10GB".
  void SizeOption(std::string name, int64_t* bytes, std::string help);

  // Sets the variables. Exits with 0 after --help, and with 2 and a message after a mistake.
  void Parse();

  const std::vector<std::string>& arguments() const { return arguments_; }

 private:
  std::unique_ptr<CLI::App> app_;
  std::vector<std::string> arguments_;
};

}  // namespace kiln

#endif  // KILN_PROCESS_COMMAND_LINE_H_
