#include "pack/file_intake.hpp"

#include <unistd.h>

#include "pack/source_age.hpp"

namespace sf {

FileIntake::FileIntake(Sources& sources, Intake& intake)
    : sources_{sources},
      intake_{intake},
      request_{intake.request()},
      queue_{intake.pool(), intake.base().txn() ? StatQueue::Depth::status : StatQueue::Depth::whole_links,
             [this](StatQueue::Item& item) { compare(item); }} {}

std::optional<std::pair<SourceName, std::string>> FileIntake::locate(const std::string& given) {
  std::string path;
  try {
    path = sources_.path_in_store(given);
    return std::pair{sources_.locate(given), path};
  } catch (const Error&) {
    intake_.protect_from_delete(path);
    intake_.failed(
        given.empty() ? "\"\"" : join_path(given.starts_with('/') ? "" : request_.directory, given),
        std::current_exception());
    return std::nullopt;
  }
}

void FileIntake::add_operand(const std::string& given) {
  const auto located = locate(given);
  if (!located) return;
  const auto& [source, path] = *located;
  if (sources_.is_own(source))
    return intake_.observer().note(concat(given, ": is left out, since it belongs to the store"));
  if (is_excluded(request_, path))
    return intake_.observer().note(concat(given, ": is left out by --exclude"));
  operand_paths_.insert(path);
  queue_.add(SourceName{source}, std::string{path});
  walk(source, path);
}

void FileIntake::add_listed(const std::string& given) {
  auto located = locate(given);
  if (!located || is_excluded(request_, located->second)) return;
  if (sources_.is_own(located->first)) return void(++listed_own_files_);
  queue_.add(std::move(located->first), std::move(located->second));
}

void FileIntake::drain() {
  queue_.drain();
  if (listed_own_files_ > 0)
    intake_.observer().note(
        concat("left out ", counted(listed_own_files_, "listed path"), " of the store's own"));
}

void FileIntake::walk(const SourceName& top, const std::string& path) {
  // The walk and the store are both in byte order, so what the walk passes over is gone from the source.
  std::optional<EntryCursor> stored;
  if (request_.delete_missing) stored.emplace(intake_.base(), PathRange::beneath(path), Detail::path);
  const auto pass = [&](std::string_view seen) {
    for (const Entry* entry = nullptr;
         stored && (entry = stored->peek()) != nullptr && (seen.empty() || entry->path <= seen);
         stored->advance()) {
      if (entry->path == seen) continue;
      is_excluded(request_, entry->path) ? intake_.spared(entry->path) : intake_.vanished(entry->path);
    }
  };
  std::optional<uint64_t> device;
  TreeVisitor visitor{.wants =
                          [&](const std::string& below) {
                            if (intake_.is_out_of_reach(below)) return false;
                            return request_.excluded.empty() ||
                                   !request_.excluded.matches(path_before_removal(
                                       std::string{relative_to(below, request_.prefix.str())}));
                          },
                      .enters =
                          [&](const SourceName& source, const std::string& directory, FileIdentity identity) {
                            if (!device) device = identity.device;
                            const bool is_elsewhere = request_.one_file_system && identity.device != *device;
                            if (is_elsewhere) intake_.protect_from_delete(directory);
                            return !is_elsewhere && !sources_.is_own(source);
                          },
                      .found =
                          [&](SourceName source, std::string below) {
                            pass(below);
                            if (!sources_.is_own(source)) queue_.add(std::move(source), std::move(below));
                          },
                      .unreadable =
                          [&](const SourceName& source, const std::string& directory, const IoError& error) {
                            // Whatever keeps the name itself from being read is reported when it is looked
                            // at.
                            if (error.code != ENOENT)
                              intake_.failed(source.path(), std::make_exception_ptr(error));
                            intake_.protect_from_delete(directory);
                          }};
  if (request_.follows_symlinks) visitor.follow = std::bind_front(&Sources::follow, &sources_);
  visitor.unfollowed = [&](const SourceName& link, const std::string& below, const IoError& error) {
    intake_.failed(link.path(), std::make_exception_ptr(error));
    intake_.protect_from_delete(below);
  };
  walk_tree(top, path, visitor);
  pass({});
}

// A newer file may have come under the old name, and must not be replaced by this one.
void FileIntake::take_back_name(PackItem& item) const {
  const std::string name = path_before_removal(item.source.name);
  if (name == item.source.name) return;
  const bool is_taken = ::access(join_path(item.source.directory->path, name).c_str(), F_OK) == 0;
  if (!is_taken || request_.existing != Existing::replace)
    item.change.entry.path = path_before_removal(std::move(item.change.entry.path));
}

bool FileIntake::is_current(const Entry* previous, const Entry& entry) {
  if (previous == nullptr || request_.compare_content || request_.remove_source ||
      previous->attributes.origin || entry.stamp == 0 || entry.volume_stamp() != 0)
    return false;
  return previous->stamp == entry.stamp && previous->size == entry.size && previous->mtime == entry.mtime &&
         previous->attributes.mode == entry.attributes.mode && !intake_.is_damaged(*previous);
}

bool FileIntake::add_as_link(PackItem& item, const Entry* previous) {
  const Entry& entry = item.change.entry;
  const std::string key = encode(item.change.state);
  const std::optional<std::string> first = first_names_.find(key);
  if (!first) {
    first_names_.set(key, encode(entry.path, is_current(previous, entry) ? previous->id : NodeId{}));
    return false;
  }
  NodeId kept;
  Decoder{*first}(item.change.link_to, kept);
  if (previous != nullptr && previous->id == kept) {
    intake_.unchanged(entry);
  } else {
    item.source = {};
    intake_.add(std::move(item), previous);
  }
  return true;
}

void FileIntake::compare(StatQueue::Item& candidate) {
  if (candidate.error) {
    if (intake_.was_removed_earlier(candidate.source.path())) return;
    intake_.protect_from_delete(candidate.path);
    return intake_.failed(candidate.source.path(), candidate.error);
  }
  PackItem item{.change = {.entry = {.path = std::move(candidate.path)}},
                .source = std::move(candidate.source)};
  describe_source(candidate.status, item);
  const Entry& entry = item.change.entry;
  const SourceState& state = item.change.state;
  if (sources_.is_bundle(state.identity) && entry.is_file()) return;
  if (!entry.is_directory() && age_of(state, start_, request_.min_age_seconds) == Age::young) return;
  if (entry.is_directory() &&
      (operand_paths_.contains(entry.path) || sources_.is_mount_point(item.source.resolved()))) {
    if (const uint32_t stamp = sources_.volume_stamp_at(item.source.resolved()))
      item.change.entry.stamp = stamp;
  }
  if (request_.remove_source) take_back_name(item);
  try {
    if (request_.remove_source) sources_.check_can_remove(item.source, state.identity);
    check_path_length(entry.path);
    intake_.claim(entry.path, entry.is_directory() ? "" : bytes_of(state.identity));
  } catch (const PathError&) {
    return intake_.failed(item.source.path(), std::current_exception());
  }
  const Entry* previous = intake_.previous(entry.path);
  if (previous != nullptr && request_.existing == Existing::skip)
    return intake_.keep_existing(*previous, entry);
  if (candidate.status.st_nlink > 1 && !entry.is_directory()) {
    item.change.source = item.source.path();
    if (add_as_link(item, previous)) return;
  }
  if (is_current(previous, entry)) {
    intake_.try_keep_node(*previous);
    return intake_.unchanged(entry);
  }
  item.change.source = item.source.path();
  if (candidate.is_whole) {
    item.change.entry.set_target(candidate.target);
    item.change.entry.attributes.xattrs = std::move(candidate.xattrs);
    item.source = {};
  }
  intake_.add(std::move(item), previous);
}

}  // namespace sf
