#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace sf {

/// Splits a line as a shell would, at spaces outside quotes, but expands nothing. Gives nothing if a quote is
/// left open.
std::optional<std::vector<std::string>> split_words(std::string_view line);

/// Runs a program from PATH, with no input and with this process's standard error, and returns its output.
/// Throws Error if it fails, prints more than a megabyte, or outlasts `limit`.
std::string output_of_program(std::vector<std::string> words, std::chrono::seconds limit);

}  // namespace sf
