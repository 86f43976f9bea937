#include "log/pieces.hpp"

#include <algorithm>

#include "base/entry_path.hpp"

namespace sf {

LogPieces::LogPieces(Storage& storage) : location_{storage.location()} {
  storage.forget();
  // In this order, because a segment goes only after its checkpoint has come.
  for (const char* folder : {segments_folder, checkpoints_folder}) {
    for (const ObjectInfo& object : storage.list(folder)) add(folder, object.name, object.size);
  }
  sort();
}

LogPieces::LogPieces(Storage& storage, const std::vector<ObjectInfo>& objects)
    : location_{storage.location()} {
  for (const ObjectInfo& object : objects) add(parent_of(object.name), name_of(object.name), object.size);
  sort();
}

void LogPieces::add(std::string_view folder, std::string_view name, uint64_t size) {
  if (const auto txn = folder == segments_folder ? parse_segment_name(name) : std::nullopt)
    pieces_.push_back({{*txn, *txn}, size, true});
  if (const auto span = folder == checkpoints_folder ? parse_checkpoint_name(name) : std::nullopt)
    pieces_.push_back({*span, size, false});
}

void LogPieces::sort() {
  std::ranges::sort(pieces_, {}, [](const LogPiece& piece) {
    return std::tuple{piece.span.first, UINT64_MAX - piece.span.last.value, piece.is_segment};
  });
}

TxnId LogPieces::last() const {
  TxnId last;
  for (const LogPiece& piece : pieces_) last = std::max(last, piece.span.last);
  return last;
}

std::vector<LogPiece> LogPieces::chain_to(TxnId head) const {
  std::vector<LogPiece> chain;
  TxnId reached;
  for (const LogPiece& piece : pieces_) {
    if (piece.span.last <= reached || reached >= head) continue;
    if (piece.span.first > reached + 1) break;
    chain.push_back(piece);
    reached = piece.span.last;
  }
  if (reached < head)
    throw MissingError{location_, ": the log has a gap: transaction ", reached + 1, " is missing"};
  return chain;
}

}  // namespace sf
