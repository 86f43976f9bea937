#include "grep/search.hpp"

namespace sf {
namespace {

// A piece travels as its file's entry. The stamp, which is of no other use here, has these marks, and the id
// is that of the piece's chunk, if that is shared.
constexpr uint32_t starts_file = 1;
constexpr uint32_t has_holes = 2;

/// A piece that has been searched before has no type, and so is not read.
bool is_repeat(const Entry& piece) {
  return piece.type() == 0;
}

}  // namespace

StoreSearch::StoreSearch(const Reader& reader, WorkerPool& pool, const SearchOptions& options,
                         Handlers handlers, Observer& observer)
    : reader_{reader},
      handlers_{std::move(handlers)},
      observer_{observer},
      search_{options, [this](uint64_t line_number,
                              std::string_view text) { handlers_.hit(file_->path, line_number, text); }},
      ahead_{reader,
             pool,
             {.in_order = [this](const Part& part) { take(part); },
              .in_parallel = [this](std::span<Part> parts) { summarize(parts); }}} {}

void StoreSearch::add(const Entry& file) {
  ChunkId first = file.chunk;
  for (const Extent& extent : file.extents ? reader_.chunks().extents_of(file) : std::vector<Extent>{}) {
    if (!first) first = extent.chunk;
    if (!met_.insert(extent.chunk)) shared_.insert(extent.chunk);
  }
  record_.clear();
  append_sortable(record_, first.value);
  Encoder{record_}(file.extents, file.size, file.path, file.born, file.chunk, file.attributes.origin,
                   file.mtime, file.layout());
  by_chunk_.add(record_);
}

void StoreSearch::run() {
  while (const auto record = by_chunk_.next()) {
    Entry file{.attributes = {.mode = S_IFREG}, .stamp = starts_file};
    Decoder in{record->substr(sizeof(uint64_t))};
    in(file.extents, file.size, file.path, file.born, file.chunk, file.attributes.origin, file.mtime);
    file.set_stored_referent(in.next<std::string_view>());
    file.extents ? queue_large(std::move(file)) : queue(std::move(file));
  }
  ahead_.drain();
}

void StoreSearch::queue(Entry file) {
  if (file.chunk && std::exchange(last_queued_, file.chunk) == file.chunk) file.attributes.mode = 0;
  ahead_.add(std::move(file));
}

void StoreSearch::queue_large(Entry file) {
  const std::vector<Extent> extents = reader_.chunks().extents_of(file);
  uint64_t stored = 0;
  for (const Extent& extent : extents) stored += extent.length;
  if (stored < file.size) file.stamp |= has_holes;
  uint64_t reached = 0;
  const auto queue_until = [&](uint64_t end, ChunkId shared) {
    if (end == reached) return;
    Entry piece = file;
    piece.id = {shared.value};
    if (shared && !queued_.insert(shared)) piece.attributes.mode = 0;
    ahead_.add(std::move(piece), {reached, end - reached});
    reached = end;
    file.stamp &= ~starts_file;
  };
  for (const Extent& extent : extents) {
    if (!shared_.contains(extent.chunk)) continue;
    queue_until(extent.offset, {});
    queue_until(extent.offset + extent.length, extent.chunk);
  }
  queue_until(file.size, {});
}

void StoreSearch::summarize(std::span<Part> parts) const {
  for (Part& part : parts) {
    try {
      if (!part.error && !part.bytes.empty())
        part.result = search_.summarize(part.bytes, part.length == part.entry.size && !part.entry.id);
    } catch (const PathError&) {
      part.error = std::current_exception();
    }
  }
}

const std::string& StoreSearch::summary_of(const Part& part) {
  const Entry& piece = part.entry;
  const ChunkId shared{piece.id.value};
  if (piece.chunk) {
    if (!is_repeat(piece)) std::tie(last_summary_, last_error_) = std::tie(part.result, part.error);
    if (last_error_) std::rethrow_exception(last_error_);
    return last_summary_;
  }
  if (is_repeat(piece)) {
    if (errors_.contains(shared)) std::rethrow_exception(errors_[shared]);
    return summary_ = summaries_.find(encode(shared)).value();
  }
  if (part.error) std::rethrow_exception(shared ? errors_[shared] = part.error : part.error);
  if (shared) summaries_.set(encode(shared), part.result);
  return part.result;
}

void StoreSearch::take(const Part& part) {
  file_ = &part.entry;
  if (part.first && (file_->stamp & starts_file) != 0) {
    search_.start(file_->size, (file_->stamp & has_holes) != 0);
    has_failed_ = false;
  }
  try {
    const std::string& summary = summary_of(part);
    if (has_failed_) return;
    part.hole ? search_.take_hole(part) : search_.take(summary);
  } catch (const IoError&) {
    // The output has failed.
    throw;
  } catch (const Error&) {
    if (!std::exchange(has_failed_, true)) observer_.failed(file_->path, std::current_exception());
    return;
  }
  if (const std::optional<FileVerdict> verdict = search_.verdict()) handlers_.done(file_->path, *verdict);
}

}  // namespace sf
