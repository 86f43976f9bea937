#include "archive/launcher.hpp"

#include <algorithm>

#include "base/coding.hpp"

namespace sf {

bool is_program(std::string_view head) {
  return std::ranges::any_of(std::array{"#!", "\177ELF", "MZ", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"},
                             [&](const char* magic) { return head.starts_with(magic); });
}

Region without_signature(const Region& file) {
  const auto number_at = [&](uint64_t offset) -> uint64_t {
    return load<uint32_t>(file.read_up_to(offset, 4));
  };
  const uint64_t header = number_at(0x3c);
  if (file.read_up_to(0, 2) != "MZ" || file.read_up_to(header, 2) != "PE") return file;
  const bool is_64_bit = static_cast<uint16_t>(number_at(header + 24)) == 0x20b;
  const uint64_t certificate_entry = header + (is_64_bit ? 168 : 152);
  const uint64_t start = number_at(certificate_entry);
  return start > 0 && start + number_at(certificate_entry + 4) == file.size() ? file.part(0, start) : file;
}

std::optional<uint64_t> find_start(const Region& region, std::string_view first_bytes,
                                   const std::function<bool(std::string_view)>& matches) {
  constexpr size_t step = MiB;
  for (uint64_t offset = 0; offset < region.size(); offset += step) {
    const std::string block = region.read_up_to(offset, step + KiB);
    for (size_t at = block.find_first_of(first_bytes); at < step;
         at = block.find_first_of(first_bytes, at + 1)) {
      if (matches(std::string_view{block}.substr(at))) return offset + at;
    }
  }
  return std::nullopt;
}

}  // namespace sf
