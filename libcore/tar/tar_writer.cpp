#include "tar/tar_writer.hpp"

namespace sf {

TarWriter::TarWriter(const Reader& reader, WorkerPool& pool, TarOutput& output, Form form, Observer& observer)
    : reader_{reader},
      output_{output},
      form_{form},
      observer_{observer},
      ahead_{reader, pool, {.in_order = [this](Part& part) { write(part); }, .wants_holes = true}} {}

void TarWriter::add(Entry entry, bool starts_sample, const CompactPlace& place) {
  has_sample_started_ |= starts_sample;
  if (entry.path.empty()) return;
  if (entry.type() == S_IFSOCK)
    return observer_.note(concat(entry.path, ": a socket is left out, since tar has no type for it"));
  const ByteRange range = first_name_of(entry).empty() ? ByteRange{} : ByteRange{0, 0};
  starts_.push_back(std::exchange(has_sample_started_, false));
  ahead_.add(std::move(entry), range, place);
}

std::string TarWriter::first_name_of(const Entry& entry) {
  if (form_ == Form::samples || !entry.attributes.linked) return {};
  const std::optional<std::string> first = first_names_.find(encode(entry.id));
  if (!first) first_names_.set(encode(entry.id), entry.path);
  return first && *first != entry.path ? *first : "";
}

void TarWriter::begin_member(const Part& part) {
  const Entry& entry = part.entry;
  const std::string link_to = first_name_of(entry);
  runs_.clear();
  bool is_sparse = false;
  if (link_to.empty() && (!part.last || part.hole)) {
    reader_.split(entry, 0, entry.size, [&](uint64_t offset, uint64_t length, bool hole) {
      if (hole) return;
      // GNU tar reads each run but the last as whole blocks.
      const uint64_t first = offset - offset % tar_block;
      const uint64_t end = std::min(offset + length + tar_padding(offset + length), entry.size);
      if (runs_.empty() || runs_.back().offset + runs_.back().length < first) runs_.push_back({first, 0});
      runs_.back().length = end - runs_.back().offset;
    });
    is_sparse = runs_.size() != 1 || runs_[0].length != entry.size;
  } else if (link_to.empty() && entry.is_file()) {
    runs_.push_back({0, entry.size});
  }
  header_.clear();
  data_size_ = append_tar_header(header_, {entry, link_to, is_sparse ? &runs_ : nullptr});
  put(header_);
  std::ranges::reverse(runs_);
}

void TarWriter::put(std::string_view bytes) {
  form_ == Form::samples ? sample_.append(bytes) : output_.room_for(bytes.size()).write(bytes);
}

void TarWriter::put_zeros(uint64_t count) {
  static constexpr std::array<char, tar_block> zeros{};
  for (; count > 0; count -= std::min(count, tar_block)) put({zeros.data(), std::min(count, tar_block)});
}

void TarWriter::end_sample() {
  if (!std::exchange(is_sample_damaged_, false) && sample_.size() > 0) {
    Output& output = output_.room_for(sample_.size());
    sample_.visit([&](std::string_view bytes) { output.write(bytes); });
  }
  sample_.clear();
}

void TarWriter::write(const Part& part) {
  if (part.first) {
    if (starts_.front()) end_sample();
    starts_.pop_front();
  }
  if (part.error && form_ == Form::samples) {
    is_sample_damaged_ = true;
    return observer_.failed(part.entry.path, part.error);
  }
  if (!part.error && failed_.contains(part.entry.id))
    return observer_.damaged(part.entry.path, "is another name of a file that could not be read");
  if (part.error) {
    if (part.entry.attributes.linked) failed_.insert(part.entry.id);
    observer_.failed(part.entry.path, part.error);
    if (part.first) return;
    throw DamageError{"the archive ends inside ", part.entry.path};
  }
  if (part.first) begin_member(part);
  for (const uint64_t end = part.offset + part.length; !runs_.empty() && runs_.back().offset < end;) {
    DataRun& run = runs_.back();
    const uint64_t length = std::min(run.length, end - run.offset);
    if (part.hole) {
      put_zeros(length);
    } else {
      put(part.bytes.substr(run.offset - part.offset, length));
    }
    run = {run.offset + length, run.length - length};
    if (run.length == 0) runs_.pop_back();
  }
  if (part.last) put_zeros(tar_padding(data_size_));
  observer_.advance(part.last ? 1 : 0, part.length);
}

void TarWriter::finish() {
  ahead_.drain();
  end_sample();
  output_.finish();
}

}  // namespace sf
