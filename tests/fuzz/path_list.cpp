#include "base/entry_path.hpp"
#include "base/quoting.hpp"
#include "input.hpp"
#include "io/line_reader.hpp"

void sf::fuzz::take(std::string_view input) {
  require(c_unquote(c_quote(input)) == input && !needs_quoting(' ' + printable(input)));
  for (PathList list{file_of(input), input.size() % 2 == 0}; const auto path = list.next();) {
    const EntryPath parsed = EntryPath::parse(*path);
    require(parsed.is_root() || is_normal_path(parsed.str()));
  }
}
