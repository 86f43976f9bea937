#include "tar/sample_writer.hpp"

namespace sf {

SampleWriter::SampleWriter(const Reader& reader, WorkerPool& pool, TarOutput& output,
                           const Sampling& sampling, SampleKey key, Observer& observer)
    : reader_{reader},
      observer_{observer},
      sampler_{sampling, std::move(key)},
      finds_places_first_{sampling.seed && !sampling.is_list && !reader.store().is_remote()},
      places_{reader.chunks()},
      writer_{reader, pool, output, TarWriter::Form::samples, observer} {}

void SampleWriter::add(const Entry& entry) {
  // For a larger file, a mapping's page faults cost more than a system call.
  constexpr uint64_t largest_mapped = 8 * KiB;
  const CompactPlace place = finds_places_first_ && entry.chunk && entry.size <= largest_mapped
                                 ? places_.find(entry.chunk, entry.size)
                                 : CompactPlace{};
  sampler_.add(entry, place.source == CompactPlace::nowhere ? "" : bytes_of(place));
}

void SampleWriter::finish() {
  if (!places_.sources().empty()) writer_.use_places_of(mapped_.emplace(reader_.chunks(), places_.sources()));
  sampler_.finish([&](Entry& entry, bool starts_sample, std::string_view place) {
    writer_.add(std::move(entry), starts_sample, place.empty() ? CompactPlace{} : load<CompactPlace>(place));
  });
  if (const std::string why = sampler_.why_empty(); !why.empty()) observer_.note(why);
  writer_.finish();
}

}  // namespace sf
