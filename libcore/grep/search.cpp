#include "grep/search.hpp"

namespace sf {
namespace {

// An entry's stamp is of no use here, and so tells whether the next file has the same content.
constexpr uint32_t has_twin = 1;

/// A file with the content of the one before it travels as an entry without a type.
bool is_twin(const Entry& entry) {
  return entry.type() == 0;
}

}  // namespace

StoreSearch::StoreSearch(const Reader& reader, WorkerPool& pool, const SearchOptions& options,
                         Handlers handlers, Observer& observer)
    : reader_{reader},
      handlers_{std::move(handlers)},
      observer_{observer},
      search_{options,
              [this](uint64_t line_number, std::string_view text) {
                handlers_.hit(file_->path, line_number, text);
                if (file_->stamp == has_twin) hits_.add_record(encode(line_number, text));
              }},
      ahead_{reader,
             pool,
             {.in_order = [this](const Part& part) { take(part); },
              .in_parallel =
                  [this](std::span<Part> parts) {
                    for (Part& part : parts) search_.prepare(part);
                  }}} {}

// A record is the first chunk, what else tells the content, and the file.
void StoreSearch::add(const Entry& file) {
  ChunkId first = file.chunk;
  std::string rest = file.attributes.origin ? encode(file.attributes.origin, file.layout()) : "";
  if (file.extents) {
    const std::vector<Extent> extents = reader_.chunks().extents_of(file);
    DigestBuilder digest;
    digest.add(encode(extents));
    first = extents.empty() ? ChunkId{} : extents.front().chunk;
    rest = bytes_of(digest.result());
  }
  record_.clear();
  append_sortable(record_, first.value);
  Encoder{record_}(file.size, rest, file.path, file.born, file.chunk, file.extents, file.attributes.origin);
  if (file.attributes.origin) Encoder{record_}(file);
  by_content_.add(record_);
}

void StoreSearch::run() {
  std::optional<Entry> waiting;
  std::string last_content;
  while (const auto record = by_content_.next()) {
    Entry file{.attributes = {.mode = S_IFREG}};
    Decoder in{record->substr(sizeof(uint64_t))};
    in(file.size);
    const auto rest = in.next<std::string_view>();
    const std::string_view content = record->substr(0, rest.data() + rest.size() - record->data());
    in(file.path, file.born, file.chunk, file.extents, file.attributes.origin);
    if (const TxnId born = file.born; file.attributes.origin) {
      in(file);
      file.born = born;
    }
    if (content == last_content) file.attributes.mode = 0;
    last_content = content;
    if (waiting) {
      waiting->stamp = is_twin(file) ? has_twin : 0;
      ahead_.add(std::move(*waiting));
    }
    waiting = std::move(file);
  }
  if (waiting) ahead_.add(std::move(*waiting));
  ahead_.drain();
}

void StoreSearch::repeat_for_twin(const std::string& path) {
  if (error_) return observer_.failed(path, error_);
  for (SpillBuffer::RecordReader hits = hits_.records(); const auto hit = hits.next();) {
    Decoder in{*hit};
    const auto line_number = in.next<uint64_t>();
    handlers_.hit(path, line_number, in.next<std::string_view>());
  }
  handlers_.done(path, verdict_);
}

void StoreSearch::take(const Part& part) {
  if (is_twin(part.entry)) return repeat_for_twin(part.entry.path);
  if (part.first) {
    hits_.clear();
    error_ = nullptr;
  }
  if (error_) return;
  file_ = &part.entry;
  error_ = part.error;
  std::optional<FileVerdict> verdict;
  try {
    if (!error_) verdict = search_.take(part);
  } catch (const PathError&) {
    error_ = std::current_exception();
  }
  if (error_) return observer_.failed(part.entry.path, error_);
  if (verdict) handlers_.done(part.entry.path, verdict_ = *verdict);
}

}  // namespace sf
