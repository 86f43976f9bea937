#pragma once

#include "base/id_set.hpp"
#include "bundle/scratch_map.hpp"
#include "io/directory.hpp"
#include "io/sorter.hpp"
#include "read/content_reader.hpp"
#include "read/restorer.hpp"

namespace sf {

/// Writes entries beneath a directory, in parallel, and never outside it. It replaces what is in their way,
/// except for a directory that is not empty. A file that cannot be read leaves the old one.
class Extractor {
 public:
  /// Makes `directory` if it is missing.
  Extractor(PartReader& parts, WorkerPool& pool, const std::string& directory, Observer& observer);
  ~Extractor();

  void add(Entry entry);
  void finish();

 private:
  /// A name that gets its content under a temporary name, if the real one is taken or the content comes in
  /// parts.
  class Placement;
  struct LargeFile;

  void make_directory(const Entry& entry);
  void write_whole(std::span<Part> parts) const;
  void write_in_order(Part& part);
  void write_piece(const Part& part);
  void link(const Entry& entry);

  Observer& observer_;
  File root_;
  ConfinedTree tree_;
  Sorter directories_{16 * MiB, Sorter::Order::descending};
  ScratchMap first_names_;
  IdSet<NodeId> failed_;
  std::unique_ptr<LargeFile> large_;
  ContentReader reader_;
};

}  // namespace sf
