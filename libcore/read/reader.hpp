#pragma once

#include "content/chunk_location.hpp"
#include "content/chunk_reader.hpp"
#include "content/mapped_chunks.hpp"
#include "tree/version.hpp"

namespace sf {

/// A range of a file, which is read whole or not at all.
struct Part {
  Entry entry;
  uint64_t offset = 0;
  uint64_t length = 0;
  bool first = true;  ///< of the parts that were asked for together
  bool last = true;
  bool hole = false;     ///< all zeros, and so without `bytes`
  bool is_held = false;  ///< by a ReadAhead, until all the parts that were asked for with it are read
  std::string_view bytes;
  std::exception_ptr error;
  /// What a parallel step has made of the bytes, for the step that follows in order.
  std::string result;
  /// A ReadAhead numbers the ranges that it is asked for, and gives that to all their parts.
  uint64_t serial = 0;
  /// Where a whole file of one chunk is likely to lie, if the caller knows.
  CompactPlace place;
  /// The entry has only what a table tells: a file's path and size. The reader finds the rest if it must.
  bool is_outline = false;

  /// Gives a hole as zeros, in pieces.
  void visit_bytes(const std::function<void(std::string_view)>& take) const;
};

/// Reads one version of a store: it stats and lists as a Version does, and reads files, packed or imported.
/// Safe to use from several threads. Copies share what they know of where content lies.
class Reader : public Version {
 public:
  explicit Reader(const Version& version);
  explicit Reader(Store& store, std::string_view name = {}) : Reader{Version{store, name}} {}
  /// Another version of the same store.
  Reader at(TxnId txn) const;

  /// Sets each part's `bytes`, which lie in `buffer`, or its `error`. Parts with an error are passed over.
  /// Their entries may be of any version. Their places, if any, are those of `mapped`.
  void read_many(std::span<Part> parts, Buffer& buffer, const MappedChunks* mapped = nullptr) const;
  /// The same for parts whose `bytes` already point at room of their length.
  void read_in_place(std::span<Part> parts, const MappedChunks* mapped = nullptr) const;
  /// A range that lies within the file. Valid until `buffer` is changed. Throws what keeps it from being
  /// read.
  std::string_view read_range(const Entry& file, uint64_t offset, size_t length, Buffer& buffer) const;
  /// Splits a range of a file into holes and parts of a few megabytes that end where chunks do. Smaller holes
  /// lie within the parts.
  void split(const Entry& file, uint64_t offset, uint64_t end,
             const std::function<void(uint64_t offset, uint64_t length, bool hole)>& visit,
             uint64_t smallest_hole = 1) const;
  /// Tells where each piece of a packed file lies. Throws DamageError at one that lies nowhere.
  void locate(const Entry& file,
              const std::function<void(uint64_t offset, const ChunkLocation&)>& visit) const;

  /// Whether two entries, of any versions, have one type and the same bytes, target or device. It reads only
  /// if their references do not tell.
  bool have_same_content(const Entry& one, const Entry& other) const;

  ChunkReader& chunks() const;

 private:
  void complete_outlines(std::span<Part* const> parts) const;

  struct Sources;
  std::shared_ptr<Sources> sources_;
};

}  // namespace sf
