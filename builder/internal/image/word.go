package image

import (
	"iter"
	"path"
	"regexp"
	"strings"
)

func isReferenceByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("._-:/@", c) >= 0
}

// words yields the start and end of each word in text that has a colon or a slash, and so could be an image's name.
func words(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		if !strings.ContainsAny(text, ":/") {
			return
		}
		for end := 0; end < len(text); end++ {
			start := end
			for end < len(text) && isReferenceByte(text[end]) {
				end++
			}
			// Skip the start of a shell default, as in ${IMAGE:-name}, and a transport, as in docker://name.
			for _, lead := range []string{":-", "docker://"} {
				if i := strings.Index(text[start:end], lead); i >= 0 {
					start += i + len(lead)
				}
			}
			word := strings.TrimRight(text[start:end], ".:")
			if strings.ContainsAny(word, ":/") && !yield(start, start+len(word)) {
				return
			}
		}
	}
}

// ReplaceWords passes through replace each word of text that could be an image's name.
func ReplaceWords(text string, replace func(word string) string) string {
	var out strings.Builder
	copied := 0
	for start, end := range words(text) {
		if replaced := replace(text[start:end]); replaced != text[start:end] {
			out.WriteString(text[copied:start] + replaced)
			copied = end
		}
	}
	return out.String() + text[copied:]
}

var patternAfterWord = regexp.MustCompile(`^(?:[.:]*(?:[*?$%]|\{\{|\(\(|\\[.d])|[.:]+[{(<\[])`)

// isInPattern reports whether a word is only a part of a wildcard pattern, a regular expression or a template.
func isInPattern(text string, start, end int) bool {
	return (start > 0 && strings.IndexByte("*?!^$%})", text[start-1]) >= 0) || patternAfterWord.MatchString(text[end:min(end+8, len(text))])
}

// isPattern reports whether a whole value has wildcards, or is filled in later.
func isPattern(value string) bool { return strings.ContainsAny(value, "*?!|^$%{}()<>") }

var (
	hostPattern = regexp.MustCompile(`^(?:[\w.-]+:\d+|(?:[\w-]+\.)+[a-zA-Z]{2,}|\d+(?:\.\d+){3}|localhost)$`)
	// These domains are used in the keys of labels, taints and resources, such as kubernetes.io/os:linux.
	labelHostPattern = regexp.MustCompile(`(?:^|\.)(?:kubernetes|k8s|x-k8s)\.io$`)
	// These hosts serve source code, not images.
	gitPattern  = regexp.MustCompile(`^(?:github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)/|\.git$`)
	filePattern = regexp.MustCompile(`^image/|\.(?:png|jpe?g|gif|svg|ico|webp|bmp|tiff?|qcow2|iso|img|raw|vhdx?|vmdk|ov[af]|` +
		`tar|t?gz|xz|zip|ya?ml|json|txt|conf|html|sh|py|go|sock)$`)
	// A word with a version or a serial number in it, such as ubuntu-2204 or ami-0abc, names a machine's image.
	wordPattern = regexp.MustCompile(`^[a-z][a-z0-9]*(?:-[a-z][a-z0-9]*)*$`)
	// These are common values of settings, not official images on Docker Hub.
	keywordPattern = regexp.MustCompile(`^(?:true|false|yes|no|on|off|none|null|nil|auto|default|enabled?|disabled?|always|never|latest|` +
		`string|object|text|name|id|url|local|remote|custom|inherit|unset|all|any|png|jpe?g|svg|linux|windows|ami-.*|.*image.*)$`)
	apiVersionPattern = regexp.MustCompile(`^v\d+(?:(?:alpha|beta)\d+)?$`)
	portPattern       = regexp.MustCompile(`^[^/]+:(?:[89]\d|\d{3,5})$`)
)

// hasHost reports whether a name starts with a registry's host, or is one.
func hasHost(name string) bool {
	host, _, _ := strings.Cut(name, "/")
	return hostPattern.MatchString(host)
}

// hasHostAndPath tells registry:5000/app from redis:7.
func hasHostAndPath(name string) bool { return strings.Contains(name, "/") && hasHost(name) }

// isQualified reports whether a word is an image in any context: it has a digest, or a host, a path and a tag. If amongLabels is set, a
// word like example.com/zone:east is taken for a label and its value.
func isQualified(word string, amongLabels bool) bool {
	if !strings.Contains(word, "@sha256:") && (isBare(word) || !hasHostAndPath(word)) {
		return false
	}
	r, err := Parse(word)
	if err != nil || r.Digest != "" {
		return err == nil
	}
	host, rest, _ := strings.Cut(strings.TrimSuffix(word, ":"+r.Tag), "/")
	isTaint := r.Tag == "NoSchedule" || r.Tag == "NoExecute" || r.Tag == "PreferNoSchedule"
	ownsLabels := labelHostPattern.MatchString(host) && !strings.Contains(host, "registry")
	isLabel := isTaint || ownsLabels || (amongLabels && !strings.Contains(rest, "/"))
	isLine := isNumber(r.Tag) && filePattern.MatchString(rest)
	return !isLabel && !isLine && !isNumber(rest) && !apiVersionPattern.MatchString(rest) && !gitPattern.MatchString(r.Repository)
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }

// isPlausible reports whether a name that appears where an image could is really one, and not a file, an address or a keyword.
func isPlausible(name string) bool {
	r, err := Parse(name)
	if err != nil || gitPattern.MatchString(r.Repository) {
		return false
	}
	first, rest, hasPath := strings.Cut(name, "/")
	switch {
	case !hasPath && isBare(name):
		return wordPattern.MatchString(name) && !keywordPattern.MatchString(name)
	case !hasPath:
		repository := path.Base(r.Repository)
		isHost := strings.Contains(repository, ".") || repository == "localhost"
		return r.Digest != "" || (!isHost && !isNumber(repository) && repository != "sha256")
	case isBare(name):
		return !filePattern.MatchString(name) && !isNumber(rest) && first != "projects" && (hasHost(name) || strings.Count(name, "/") == 1)
	}
	return true
}
