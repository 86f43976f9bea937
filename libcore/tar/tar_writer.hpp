#pragma once

#include <deque>

#include "base/id_set.hpp"
#include "bundle/scratch_map.hpp"
#include "io/spill_buffer.hpp"
#include "read/read_ahead.hpp"
#include "tar/pax_header.hpp"
#include "tar/tar_output.hpp"

namespace sf {

/// Writes entries as a pax archive.
class TarWriter {
 public:
  enum class Form : uint8_t {
    tree,
    /// For readers that only stream: each name of a file gets its content, and a sample is whole or absent.
    samples,
  };
  TarWriter(const Reader& reader, WorkerPool& pool, TarOutput& output, Form form, Observer& observer);

  /// Places are as ReadAhead takes them.
  void use_places_of(const MappedChunks& mapped) { ahead_.use_places_of(mapped); }
  void add(Entry entry, bool starts_sample = true, const CompactPlace& place = {});
  void finish();

 private:
  /// The name that the entry is written as a link to; empty if it gets its own content.
  std::string first_name_of(const Entry& entry);
  void write(const Part& part);
  void begin_member(const Part& part);
  void put(std::string_view bytes);
  void put_zeros(uint64_t count);
  void end_sample();

  const Reader& reader_;
  TarOutput& output_;
  Form form_;
  Observer& observer_;
  ScratchMap first_names_;
  IdSet<NodeId> failed_;
  std::string header_;
  uint64_t data_size_ = 0;
  /// What the header promised of a sparse file and has not been written yet, last first.
  std::vector<DataRun> runs_;
  /// For each entry that is being read, whether it starts a sample.
  std::deque<bool> starts_;
  bool has_sample_started_ = false;
  /// The sample's members, until all of them have been read.
  SpillBuffer sample_{64 * MiB};
  bool is_sample_damaged_ = false;
  ReadAhead ahead_;
};

}  // namespace sf
