#include "stream/position.hpp"

#include "base/text.hpp"

namespace sf {

std::optional<StreamPosition> StreamPosition::parse(std::string_view text) {
  StreamPosition position;
  const std::string_view seq = take_until(text, ':');
  const bool is_valid = parse_number(seq, position.seq) && parse_number(text, position.history.value) &&
                        position.seq <= INT64_MAX && position.history <= history_id_from(UINT64_MAX);
  return is_valid ? std::optional{position} : std::nullopt;
}

std::string StreamPosition::str() const {
  return concat(seq, ':', history);
}

}  // namespace sf
