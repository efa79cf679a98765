"""Translates between etcd's revisions, which count commits, and Baton's, which have gaps."""

from bisect import bisect_right

FAR = 1 << 50  # In the future of both servers.


def messages_in(message):
    """The message itself, and all that it contains."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in value if field.label == field.LABEL_REPEATED else [value]:
                yield from messages_in(inner)


class Revisions:
    def __init__(self, random, empty):
        self._random = random
        self._commits = [0, empty]  # Baton's revision for each of etcd's, which starts at 1.
        self.highest = empty  # That Baton has shown.
        self.compacted = 0

    @property
    def current(self):
        return len(self._commits) - 1

    def add_commit(self, revision):
        self._commits.append(revision)

    def exactly(self, revision):
        return self._commits[revision] if 0 < revision <= self.current else revision

    def to_baton(self, request):
        """A copy of the request, with numbers from the gaps wherever those mean the same."""
        copy = type(request)()
        copy.CopyFrom(request)
        for message in messages_in(copy):
            for field, translate in self._translations(message).items():
                if 0 < (revision := getattr(message, field)) < FAR:
                    setattr(message, field, translate(revision))
        return copy

    def to_etcd(self, response):
        """Changes the response. A number that should name a commit and does not turns negative."""
        for message in messages_in(response):
            match message.DESCRIPTOR.name:
                case "ResponseHeader":
                    message.revision = self._state_at(message.revision)
                case "KeyValue":
                    message.create_revision = self._commit_at(message.create_revision)
                    message.mod_revision = self._commit_at(message.mod_revision)
                case "WatchResponse":
                    message.compact_revision = self._commit_at(message.compact_revision)

    def _translations(self, message):
        match message.DESCRIPTOR.name:
            case "RangeRequest":
                return {"revision": self._or_above,
                        "min_mod_revision": self._or_below, "max_mod_revision": self._or_above,
                        "min_create_revision": self._or_below,
                        "max_create_revision": self._or_above}
            case "Compare":
                ordered = {message.GREATER: self._or_above, message.LESS: self._or_below}
                return dict.fromkeys(["create_revision", "mod_revision"],
                                     ordered.get(message.result, self.exactly))
            case "WatchCreateRequest":
                return {"start_revision": self._or_below}
            case "CompactionRequest":
                return {"revision": self.exactly}
        return {}

    def _or_above(self, revision):
        last = self.highest if revision == self.current else self._commits[revision + 1] - 1
        return self._between(self._commits[revision], last)

    def _or_below(self, revision):
        return self._between(self._commits[revision - 1] + 1, self._commits[revision])

    def _between(self, first, last):
        return self._random.choice([first, last, self._random.randint(first, last)])

    def _state_at(self, revision):
        return bisect_right(self._commits, revision) - 1

    def _commit_at(self, revision):
        state = self._state_at(revision)
        return state if self._commits[state] == revision else -revision
