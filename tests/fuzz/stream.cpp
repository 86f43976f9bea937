#include "stream/stream.hpp"

#include "input.hpp"

namespace {

std::string merged(std::string_view stream) {
  const sf::File result = sf::fuzz::file_of("");
  sf::Output output{sf::File::duplicate(result.descriptor(), "output")};
  sf::merge_stream(sf::fuzz::file_of(stream), output, true, 1);
  output.flush();
  return result.read_all();
}

}  // namespace

// A stream that is accepted merges to one that is accepted too, and that merging does not change.
void sf::fuzz::take(std::string_view input) {
  const std::string once = merged(input);
  try {
    require(merged(once) == once);
  } catch (const Error&) {
    require(false);
  }
}
