#include "pack/pack.hpp"

#include "commit/tags.hpp"
#include "pack/delete_guard.hpp"
#include "pack/file_intake.hpp"

namespace sf {
namespace {

class MemberIntake final : public MemberSink {
 public:
  MemberIntake(Intake& intake, size_t number)
      : intake_{intake}, request_{intake.request()}, source_{concat("archive ", number)} {}

  void add(Entry entry, const std::string& link_to, const Read& read) override {
    PackItem item;
    PendingChange& change = item.change;
    const bool has_data = entry.is_file() && entry.size > 0;
    change.link_has_content = has_data && !link_to.empty();
    try {
      std::string path = path_in_store(entry.path);
      if (!link_to.empty()) change.link_to = path_in_store(link_to);
      // The other names of an excluded link still need its data.
      if (change.link_has_content && is_excluded(request_, path)) path = change.link_to;
      if (path.empty() && !entry.is_directory())
        throw PathError{"has the name of the root, but is not a directory"};
      if (is_excluded(request_, path)) return;
      intake_.claim(path, entry.is_directory() ? "" : source_);
      entry.path = std::move(path);
    } catch (const PathError&) {
      return intake_.failed(entry.path, std::current_exception());
    }
    if (const Entry* target = change.link_to.empty() ? nullptr : intake_.previous(change.link_to))
      change.link_waits = !met_.contains(target->id);
    const Entry* previous = intake_.previous(entry.path);
    if (previous != nullptr && !change.link_waits) met_.insert(previous->id);
    if (previous != nullptr && request_.existing == Existing::skip && !change.link_has_content)
      return intake_.keep_existing(*previous, entry);
    change.entry = std::move(entry);
    if (!has_data) return intake_.add(std::move(item), previous);
    intake_.add(std::move(item), previous, [&](PackItem& member, ContentSink& sink) {
      try {
        read(sink, member.change.entry);
      } catch (const Unreadable& failure) {
        member.error = failure.cause;
      }
    });
  }

  bool wants(const std::string& name) override {
    try {
      return !is_excluded(request_, path_in_store(name));
    } catch (const PathError&) {
      intake_.failed(name, std::current_exception());
      return false;
    }
  }

  void fail(std::string_view name, const std::exception_ptr& error) override { intake_.failed(name, error); }
  void note(std::string_view message) override { intake_.observer().note(message); }
  void hold_until_end() override { intake_.hold_commits(true); }

 private:
  std::string path_in_store(const std::string& name) const {
    std::string path = is_normal_path(name) ? name : EntryPath::parse(name).str();
    if (!request_.prefix.is_root()) path = join_path(request_.prefix.str(), path);
    check_path_length(path);
    return path;
  }

  Intake& intake_;
  const PackRequest& request_;
  std::string source_;
  /// The stored nodes that this archive has had a member for.
  IdSet<NodeId> met_;
};

void for_each_listed(const PackRequest& request, const std::function<void(const std::string&)>& visit) {
  if (request.listed == nullptr) return;
  for (SpillBuffer::RecordReader names = request.listed->records(); const auto name = names.next();)
    visit(std::string{*name});
}

bool sources_can_collide(const PackRequest& request) {
  std::optional<std::string> base;
  bool bases_differ = false;
  const auto note = [&](const std::string& source) {
    const std::string_view dropped = SplitName::of(source).dropped;
    if (!base) base = dropped;
    bases_differ |= *base != dropped;
  };
  std::ranges::for_each(request.operands, note);
  for_each_listed(request, note);
  return bases_differ || request.archives.size() + (base ? 1 : 0) > 1;
}

/// Two runs that empty one inbox would take files from under each other.
std::optional<Turn> turn_for(const PackRequest& request) {
  if (!request.remove_source) return std::nullopt;
  const std::string directory = request.directory.empty() ? "." : request.directory;
  std::string sources =
      request.listed != nullptr ? encode(resolved_path(directory), request.prefix.str()) : "";
  for (const std::string& operand : request.operands)
    sources += encode(resolved_path(operand.starts_with('/') ? operand : join_path(directory, operand)));
  return Turn{sources, "another writer holds the store for these sources"};
}

PackReport pack_once(Store& store, const PackRequest& request, RemovedSources& removed, Observer& observer) {
  if (request.dry_run) store.follow_privately();
  Writer writer = request.dry_run ? Writer{store, Writer::Rehearsal{}}
                                  : Writer{store, Writer::ReserveUse::keep, turn_for(request)};
  if (!request.tag.empty())
    store.read([&](Bundle& bundle) { check_tag_can_name(bundle, request.tag, {}, request.force); });
  Intake intake{writer, request, removed, observer};
  if (sources_can_collide(request)) intake.expect_collisions();
  Sources sources{store, request};
  if (request.delete_missing) DeleteGuard{sources, intake}.check();
  FileIntake files{sources, intake};
  for (const std::string& operand : request.operands) files.add_operand(operand);
  for_each_listed(request, [&](const std::string& source) { files.add_listed(source); });
  files.drain();
  for (size_t number = 0; number < request.archives.size(); ++number) {
    MemberIntake members{intake, number};
    request.archives[number].read(members);
    intake.hold_commits(false);
  }
  const PackReport report = intake.finish();
  sources.note_idle_excludes(observer);
  return report;
}

}  // namespace

void check_request(const PackRequest& request) {
  const bool selects = request.listed != nullptr || request.min_age_seconds.value_or(0) > 0 ||
                       request.remove_source || !request.archives.empty();
  if (request.delete_missing && selects)
    throw UsageError{"--delete cannot be combined with -T, --archive, --from, --min-age or --remove-source"};
  // The first would delete the numbered names, and the second could not tell that one has the content.
  if (request.existing == Existing::rename && (request.delete_missing || !request.content.dedup))
    throw UsageError{"--existing rename cannot be combined with --delete or --no-dedup"};
  if (request.remove_source && !request.archives.empty())
    throw UsageError{"--remove-source cannot be combined with --archive or --from"};
  // It would remove files elsewhere, and leave the links.
  if (request.remove_source && request.follows_symlinks)
    throw UsageError{"--remove-source cannot be combined with -L"};
  if (request.follows_symlinks && request.operands.empty() && request.listed == nullptr)
    throw UsageError{"-L is for files on disk, and not for --archive or --from"};
  if (!request.tag.empty()) check_tag_name(request.tag);

  if (std::ranges::contains(request.operands, "")) throw UsageError{"a path cannot be empty"};
  if (!request.directory.empty()) open_directory(request.directory);
}

PackReport pack(Store& store, const PackRequest& request, Observer& observer) {
  check_request(request);
  constexpr int most_attempts = 5;
  RemovedSources removed;
  for (int attempt = 1;; ++attempt) {
    try {
      removed.start_attempt();
      return pack_once(store, request, removed, observer);
    } catch (const ConflictError&) {
      if (attempt == most_attempts || !std::ranges::all_of(request.archives, &ArchiveSource::can_read_again))
        throw;
    }
  }
}

}  // namespace sf
