// Package pipeline holds the workflows of a release engineer: everything that the waybill program does, for use from Go.
//
// Each workflow is a method of [Client]. It takes a [builder.Input] if it reads a release file, and a location if it reads a built
// release. A location is a folder, an archive whose name ends in .tar, or oci://HOST/REPOSITORY with a tag or a digest.
//
// An error is of the kind [problem.ErrBadInput] or [problem.ErrRefused], or else means that the work failed.
// Warnings and progress go to [Client.Observe].
//
// A chart's date functions use the local time zone. To get the same digest on every machine, set time.Local to time.UTC.
package pipeline
