#pragma once

#include <string>
#include <vector>

#include "sys/environment.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {

// The file that running it would run.
std::optional<std::string> find_program(const std::string& program, const sys::Environment& environment);
// Throws what Program::exec would for a program that is not there, so that a typo need not queue first.
void check_command_exists(const std::string& program, const sys::Environment& environment);

// Every user can read a process's arguments, and only its owner its environment. So a shell gets a user's
// script, which may hold secrets, in this variable, and takes it out again before it runs it.
constexpr const char* kScriptVariable = "GPUDEN_SCRIPT";
constexpr const char* kRunScriptVariable = R"(eval "unset GPUDEN_SCRIPT; $GPUDEN_SCRIPT")";

// A command line and its environment, laid out so that running it allocates nothing.
class Program {
 public:
  // The environment is this process's, without `unset` and with `variables` set.
  Program(std::string file, Strings argv, const sys::Environment& variables, const Strings& unset);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  [[noreturn]] void exec() const;

 private:
  std::string file_;
  Strings words_;
  Strings settings_;
  std::vector<char*> argv_;
  std::vector<char*> envp_;
};

}  // namespace gpuden::launch
