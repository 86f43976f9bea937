#include "input.hpp"
#include "io/directory.hpp"
#include "read/reader.hpp"
#include "tree/version.hpp"

// The input replaces the first aggregate of the store in the working directory. Each file must read as it
// was, or fail.
void sf::fuzz::take(std::string_view input) {
  static Store store{{.bundle = "store.sf"}};
  static const Reader reader{store};
  const auto read_all = [](Buffer& buffer) {
    std::vector<Part> parts;
    Version{store}.scan({}, Detail::all,
                        [&](const Entry& entry) { parts.push_back({.entry = entry, .length = entry.size}); });
    reader.read_many(parts, buffer);
    return parts;
  };
  static Buffer original_bytes;
  static const std::vector<Part> original = read_all(original_bytes);
  File::open(store.storage().describe(aggregate_name({1})), O_WRONLY | O_TRUNC).write(input);
  Buffer bytes;
  const std::vector<Part> parts = read_all(bytes);
  for (size_t at = 0; at < parts.size(); ++at)
    require(!original[at].error && (parts[at].error || parts[at].bytes == original[at].bytes));
}
