package backupstore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/backupfile"
	"slipway/internal/fail"
)

func TestFolders(t *testing.T) {
	bucket := startBucket(t)
	for name, test := range map[string]func(*testing.T, *Store, testFolder){
		"keep":             keepDeletesOnlyTheOwnersBackups,
		"series":           eachSeriesIsPrunedApart,
		"clock":            aBackupFromTheFutureTakesNoPlace,
		"race":             twoRunsAtOnceKeepEachOthers,
		"newest":           aFolderMeansTheOwnersNewest,
		"future":           aBackupFromTheFutureIsNotTheNewest,
		"several_clusters": noClusterIsChosenSilently,
		"damage":           noOlderBackupIsChosenSilently,
		"overwrite":        aNameIsReplacedOnlyWhenAsked,
	} {
		t.Run(name+"/disk", func(t *testing.T) { test(t, newStore(t), onDisk(t)) })
		t.Run(name+"/bucket", func(t *testing.T) { test(t, newStore(t), inBucket(t, bucket)) })
	}
}

func keepDeletesOnlyTheOwnersBackups(t *testing.T, s *Store, f testFolder) {
	all := Destination{Location: f.location}
	oldest, older := save(t, s, all, demo, 1), save(t, s, all, demo, 2)
	const impostor, garbage = "demo-20270108T000000Z-aaaaaaaa.backup", "demo-20270109T000000Z-aaaaaaaa.backup"
	stay := []string{
		older, impostor, garbage, "notes.txt",
		save(t, s, all, newDemo, 1),
		save(t, s, all, Owner{"demo", "aaaaaaaaother"}, 3),
		save(t, s, all, other, 1),
		save(t, newStore(t), all, demo, 4),
		save(t, s, Destination{Location: f.location + "/monday.backup"}, demo, 1),
	}
	f.write(impostor, f.read("other-20270101T000000Z-cccccccc.backup"))
	f.write(garbage, "garbage")
	f.write("notes.txt", "mine")

	newest, pruned, err := backUp(t.Context(), s, Destination{Location: f.location, Keep: 2}, draftOf(s, demo, 10, 512))
	assert.NilError(t, err)
	assert.DeepEqual(t, pruned.Deleted, []string{oldest})
	assert.Equal(t, len(pruned.Doubtful), 4)
	f.expect(t, append(stay, newest)...)
}

func eachSeriesIsPrunedApart(t *testing.T, s *Store, f testFolder) {
	var last []string
	for day := 1; day <= 2; day++ {
		last = []string{
			save(t, s, Destination{Location: f.location, Keep: 1}, demo, day),
			save(t, s, Destination{Location: f.location, Keep: 1, Series: BeforeUpgrade}, demo, day),
			save(t, s, Destination{Location: f.location, Series: BeforeRestore}, demo, day),
		}
	}
	assert.Equal(t, path.Base(last[1]), "automatic-20270102T000000Z-1.34.3-aaaaaaaa.backup")
	f.expect(t, append(last, "before-restore-20270101T000000Z.backup")...)
}

func aBackupFromTheFutureTakesNoPlace(t *testing.T, s *Store, f testFolder) {
	to := Destination{Location: f.location, Keep: 2}
	first, sameSecond := save(t, s, to, demo, 9), save(t, s, to, demo, 9)
	f.expect(t, first, sameSecond)

	save(t, s, to, demo, 1)
	yesterday := save(t, s, to, demo, 2)
	today, pruned, err := backUp(t.Context(), s, to, draftOf(s, demo, 3, 512))
	assert.NilError(t, err)
	f.expect(t, first, sameSecond, yesterday, today)
	assert.Equal(t, len(pruned.Doubtful), 2)
	assert.Assert(t, strings.Contains(pruned.Doubtful[0], "is dated after this backup"))
}

func twoRunsAtOnceKeepEachOthers(t *testing.T, s *Store, f testFolder) {
	to := Destination{Location: f.location, Keep: 1}
	slow, err := s.Prepare(t.Context(), to)
	assert.NilError(t, err)
	quick := save(t, s, to, demo, 1)
	location, err := slow.Save(t.Context(), draftOf(s, demo, 2, 512))
	assert.NilError(t, err)
	_, err = slow.Prune(t.Context(), demo)
	assert.NilError(t, err)
	f.expect(t, quick, location)
}

func aFolderMeansTheOwnersNewest(t *testing.T, s *Store, f testFolder) {
	to := Destination{Location: f.location}
	f.write("notes.txt", "mine")
	assert.ErrorContains(t, refusal(t, s, f.location, demo), "holds no backup")
	save(t, s, to, demo, 2)
	oldest := save(t, s, to, demo, 1)
	save(t, s, Destination{Location: f.location, Series: BeforeRestore}, demo, 9)
	assert.Equal(t, dayOf(t, s, f.location, Owner{}), 2)
	assert.Equal(t, dayOf(t, s, oldest, demo), 1)

	save(t, s, Destination{Location: f.location, Series: BeforeUpgrade}, demo, 3)
	assert.Equal(t, dayOf(t, s, f.location+"/", Owner{}), 3)
	save(t, s, Destination{Location: f.location + "/monday.backup"}, demo, 4)
	save(t, s, Destination{Location: f.location + "/tuesday.backup"}, other, 5)
	save(t, newStore(t), to, other, 6)
	assert.Equal(t, dayOf(t, s, f.location, demo), 4)
}

func aBackupFromTheFutureIsNotTheNewest(t *testing.T, s *Store, f testFolder) {
	const inMarch = 70
	to := Destination{Location: f.location}
	future := save(t, s, to, demo, inMarch)
	oldest, newest := save(t, s, to, demo, 1), save(t, s, to, demo, 2)

	err := refusal(t, s, f.location, demo)

	assert.ErrorContains(t, err, future)
	assert.ErrorContains(t, err, newest)
	assert.Check(t, !strings.Contains(err.Error(), oldest))
	assert.Equal(t, dayOf(t, s, newest, demo), 2)
}

func noClusterIsChosenSilently(t *testing.T, s *Store, f testFolder) {
	to := Destination{Location: f.location}
	first, second := save(t, s, to, demo, 1), save(t, s, to, newDemo, 2)
	assert.Equal(t, dayOf(t, s, f.location, demo), 1)
	for _, owner := range []Owner{{}, {Cluster: "demo"}, other} {
		err := refusal(t, s, f.location, owner)
		assert.ErrorContains(t, err, first)
		assert.ErrorContains(t, err, second)
	}
	f.write("demo-20270109T000000Z-aaaaaaaa.backup", f.read(path.Base(second)))
	assert.ErrorContains(t, refusal(t, s, f.location, demo), "is not the backup that its name stands for")
}

func noOlderBackupIsChosenSilently(t *testing.T, s *Store, f testFolder) {
	to := Destination{Location: f.location}
	older, newest := save(t, s, to, demo, 1), path.Base(save(t, s, to, demo, 2))
	whole := f.read(newest)
	f.write(newest, whole[:len(whole)-1])
	err := refusal(t, s, f.location, demo)
	assert.ErrorIs(t, err, backupfile.ErrDamaged)
	assert.ErrorContains(t, err, "the backup before it is "+older)
}

func aNameIsReplacedOnlyWhenAsked(t *testing.T, s *Store, f testFolder) {
	to := Destination{Location: f.location + "/monday.backup"}
	assert.ErrorContains(t, refusal(t, s, to.Location, demo), "does not exist")
	save(t, s, to, demo, 1)
	_, err := s.Prepare(t.Context(), to)
	assert.ErrorContains(t, err, "pass --overwrite")

	to.Overwrite = true
	rejected := draftOf(s, demo, 2, 512)
	rejected.Check = func(*backupfile.File) error { return errors.New("no key") }
	_, _, err = backUp(t.Context(), s, to, rejected)
	assert.ErrorContains(t, err, "no key")
	assert.Equal(t, dayOf(t, s, to.Location, demo), 1)
	save(t, s, to, demo, 3)
	assert.Equal(t, dayOf(t, s, to.Location, demo), 3)
	f.expect(t, to.Location)
}

func TestABackupThatAnotherRunFinishesMeanwhileStays(t *testing.T) {
	bucket := startBucket(t)
	s, f := newStore(t), inBucket(t, bucket)
	to := Destination{Location: f.location}
	others := save(t, s, to, demo, 1)
	marker := path.Base(others) + unverifiedSuffix
	f.write(marker, "not read back yet")
	target, err := s.Prepare(t.Context(), to)
	assert.NilError(t, err)
	bucket.Do(t, http.MethodDelete, t.Name()+"/"+marker, "")

	own, err := target.Save(t.Context(), draftOf(s, demo, 2, 512))
	assert.NilError(t, err)
	_, err = target.Prune(t.Context(), demo)
	assert.NilError(t, err)
	f.expect(t, others, own)
}

func TestWhatAKilledRunLeftOnADiskIsRemoved(t *testing.T) {
	s, f := newStore(t), onDisk(t)
	const foreign = ".other-20270101T000000Z-cccccccc.backup.slipway-tmp-1"
	f.write(".demo-20270101T000000Z-aaaaaaaa.backup.slipway-tmp-1", "half")
	f.write(foreign, "half")
	assert.ErrorContains(t, refusal(t, s, f.location, demo), "holds no backup")
	f.expect(t, foreign, save(t, s, Destination{Location: f.location}, demo, 2))
}

func TestBadDestinationsAreRefused(t *testing.T) {
	dir := t.TempDir()
	for _, test := range []struct {
		to   Destination
		want string
	}{
		{Destination{}, "names no file"},
		{Destination{Location: dir + "/absent/"}, "there is no folder"},
		{Destination{Location: dir + "/absent/monday.backup"}, "there is no folder"},
		{Destination{Location: dir + "/absent", Keep: 3}, "--keep needs a folder"},
		{Destination{Location: "s3://clusters/monday.backup", Keep: 3}, "--keep needs a folder"},
		{Destination{Location: Standard, Keep: 3}, "--keep needs a folder"},
		{Destination{Location: "s3://"}, "a bucket's name"},
		{Destination{Location: "S3://id:CANARY@clusters/path"}, "a bucket's name"},
		{Destination{Location: "s3://clusters/a/../b"}, "has an empty, . or .. part"},
		{Destination{Location: "s3://clusters//b"}, "has an empty, . or .. part"},
		{Destination{Location: "s3://clusters/b\r"}, "control character"},
		{Destination{Location: "s3:/clusters/b"}, "s3://BUCKET/PATH"},
		{Destination{Location: "https://example.com/b?signature=CANARY"}, "no backups at https:// URLs"},
	} {
		_, err := newStore(t).Prepare(t.Context(), test.to)
		assert.Check(t, fail.KindOf(err) == fail.Invalid && fail.HasNext(err), "%v: %v", test.to, err)
		assert.ErrorContains(t, err, test.want)
		assert.Check(t, !strings.Contains(err.Error(), "CANARY"))
	}
}

func TestStandardStreams(t *testing.T) {
	s := newStore(t)
	var pipe bytes.Buffer
	to := Destination{Location: Standard, Stdout: &pipe}
	rejected := draftOf(s, demo, 1, 512)
	rejected.Check = func(*backupfile.File) error { return errors.New("no key") }
	_, _, err := backUp(t.Context(), s, to, rejected)
	assert.ErrorContains(t, err, "no key")
	assert.Equal(t, pipe.Len(), 0)

	save(t, s, to, demo, 2)
	file, err := s.Open(t.Context(), Source{Standard, bytes.NewReader(pipe.Bytes())}, demo)
	assert.NilError(t, err)
	assert.Equal(t, file.Header.Manifest.Taken.Day(), 2)
	_, err = s.Open(t.Context(), Source{Standard, bytes.NewReader(pipe.Bytes()[:pipe.Len()-1])}, demo)
	assert.ErrorContains(t, err, "standard input is truncated")

	idle, _ := io.Pipe()
	defer func() { _ = idle.Close() }()
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	_, err = s.Open(interrupted, Source{Standard, idle}, demo)
	assert.ErrorIs(t, err, context.Canceled)
}
