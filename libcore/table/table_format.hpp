#pragma once

#include "content/mapped_chunks.hpp"

namespace sf {

/// Which files of a version a table has, and how it finds them.
struct TableSpec {
  enum class Kind : uint8_t {
    files,    ///< in path order
    by_path,  ///< the same, with an index of their paths
    samples,  ///< in the order of their samples' keys
  };
  Kind kind = Kind::by_path;
  /// A directory, or one file.
  std::string top;
  std::vector<std::string> globs;
  std::string sample_key;
};

// A table is a header and then these sections, each aligned to a cache line. It never leaves its machine.

/// Bytes of the section of texts.
struct TableText {
  uint64_t offset : 48;
  uint64_t length : 16;
};

struct TableRow {
  TableText path;
  uint64_t size;
  CompactPlace place;
};

struct TableSample {
  TableText key;
  uint64_t first_row;
};

struct TableHeader {
  enum Section : uint8_t {
    rows,
    texts,
    sources,  ///< ChunkSources
    slots,    ///< a PathIndex
    samples,
    row_fields,  ///< for each row, the number of its field
    fields,      ///< TableTexts
    section_count
  };
  struct Span {
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  /// Of the version and the spec.
  Digest identity{};
  /// Of all that follows.
  uint64_t checksum = 0;
  std::array<Span, section_count> sections{};
};

inline constexpr uint64_t most_table_rows = UINT32_MAX - 1;

}  // namespace sf
