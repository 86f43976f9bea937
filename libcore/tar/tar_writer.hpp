#pragma once

#include "base/id_set.hpp"
#include "bundle/scratch_map.hpp"
#include "io/output.hpp"
#include "read/read_ahead.hpp"
#include "tar/pax_header.hpp"

namespace sf {

/// Writes entries as a pax archive.
class TarWriter {
 public:
  /// Without `links`, each name of a file gets its content, which readers that only stream need.
  TarWriter(const Reader& reader, WorkerPool& pool, Output& output, bool links, Observer& observer);

  void add(Entry entry);
  void finish();

 private:
  /// The name that the entry is written as a link to; empty if it gets its own content.
  std::string first_name_of(const Entry& entry);
  void write(const Part& part);
  void begin_member(const Part& part);

  const Reader& reader_;
  Output& output_;
  bool links_;
  Observer& observer_;
  ScratchMap first_names_;
  IdSet<NodeId> failed_;
  std::string header_;
  uint64_t data_size_ = 0;
  /// What the header promised of a sparse file and has not been written yet, last first.
  std::vector<DataRun> runs_;
  ReadAhead ahead_;
};

}  // namespace sf
