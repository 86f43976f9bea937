#include "sfcat/sum_writer.hpp"

#include "base/quoting.hpp"

namespace sf {
namespace {

bool is_whole_file(const Part& part) {
  return part.first && part.last && !part.hole;
}

void sum_whole_files(std::span<Part> parts) {
  for (Part& part : parts) {
    if (!part.error && is_whole_file(part)) part.result = to_hex(bytes_of(sha256_of(part.bytes)));
  }
}

}  // namespace

SumWriter::SumWriter(const Reader& reader, WorkerPool& pool, Console& console)
    : console_{console},
      ahead_{reader,
             pool,
             {.in_order = [this](const Part& part) { take(part); }, .in_parallel = sum_whole_files}} {}

void SumWriter::take(const Part& part) {
  if (part.error) return console_.failed(part.entry.path, part.error);
  console_.advance(part.last ? 1 : 0, part.length);
  if (is_whole_file(part)) return print(part.result, part.entry.path);
  Sha256Builder& sum = part.first ? large_.emplace() : large_.value();
  part.visit_bytes([&](std::string_view bytes) { sum.add(bytes); });
  if (part.last) print(to_hex(bytes_of(sum.finish())), part.entry.path);
}

void SumWriter::print(std::string_view sum, const std::string& path) {
  // sha256sum would read a lone dash as its standard input.
  if (console_.nul_separated || path.find_first_of("\\\n\r") == std::string::npos)
    return console_.line(sum, path == "-" ? "  ./" : "  ",
                         console_.out().is_terminal() ? printable(path) : path);
  std::string escaped;
  for (const char letter : path)
    escaped += letter == '\\' ? "\\\\" : letter == '\n' ? "\\n" : letter == '\r' ? "\\r" : concat(letter);
  console_.line('\\', sum, "  ", console_.out().is_terminal() ? printable(path) : escaped);
}

}  // namespace sf
