# For .github/workflows/ of a repository that holds platform.yaml, platform.lock and cosign.pub.
#
# A pull request gets a comment that says what it changes. Its merge cuts the
# release, and opens a second pull request that moves the cluster to the new digest.
#
# Variables: WAYBILL_VERSION and CLUSTER_ID. Keep the version fixed, since the lock pins the built-in components.
# A GitHub workflow for the repository that holds your release file. On a pull request it posts the diff. After a merge it
# builds, signs and mirrors the release, and opens a pull request that updates the cluster's Flux file.
#
# It needs these secrets: REGISTRY_USER, REGISTRY_PASSWORD, COSIGN_KEY and COSIGN_PASSWORD.
# In the repository's settings, allow GitHub Actions to create pull requests.
name: release
on:
  pull_request:
    paths: [platform.yaml, platform.lock, "components/**", "overlays/**"]
  push:
    branches: [main]
    paths: [platform.yaml, platform.lock, "components/**", "overlays/**"]
permissions: {}
concurrency: release-${{ github.ref }}
defaults:
  run:
    shell: bash
env:
  REGISTRY: registry.example.com/k8s
  CLUSTER_FILE: clusters/prod/platform.yaml
  WAYBILL_VERSION: ${{ vars.WAYBILL_VERSION }}

jobs:
  diff:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with: {path: new, persist-credentials: false}
      - uses: actions/checkout@v4
        with: {path: old, persist-credentials: false, ref: "${{ github.event.pull_request.base.sha }}"}
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}
      - run: go install "github.com/waybill-dev/waybill/cmd/waybill@$WAYBILL_VERSION"
      - name: Compare
        run: |
          if [ -f old/platform.yaml ]; then
            waybill diff old/platform.yaml new/platform.yaml --locked -o markdown > diff.md
          else
            echo "This is the first release." > diff.md
          fi
          cat diff.md >> "$GITHUB_STEP_SUMMARY"
      - name: Comment
        # A pull request from a fork has a read-only token, so its diff appears only in the job summary.
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --repo "$GITHUB_REPOSITORY" --body-file diff.md --edit-last --create-if-none

  release:
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}
      - run: go install "github.com/waybill-dev/waybill/cmd/waybill@$WAYBILL_VERSION"
      - name: Log in
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$REGISTRY_PASSWORD"
      - name: Build and sign
        env:
          COSIGN_KEY: ${{ secrets.COSIGN_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
        run: |
          waybill build platform.yaml --locked --key env://COSIGN_KEY -o json > build.json
          jq -r '.releases[0] | "VERSION=\(.version)\nDIGEST=\(.digest)\nBUILT=\(.path)"' build.json >> "$GITHUB_ENV"
      - name: Publish
        # This fails if the version is already published with another digest. If so, raise the version in platform.yaml.
        run: waybill mirror "$BUILT" --to "oci://$REGISTRY" --key cosign.pub
      - name: Write the cluster's file
        env:
          CLUSTER_ID: ${{ vars.CLUSTER_ID }}
        run: |
          bundle="oci://$REGISTRY/platform-bundle"
          if [ -f "$CLUSTER_FILE" ]; then
            running=$(sed -n 's/^    digest: //p' "$CLUSTER_FILE")
            waybill diff "$bundle@$running" "$bundle@$DIGEST" -o markdown > diff.md
          else
            echo "This is the cluster's first release." > diff.md
          fi
          mkdir -p "$(dirname "$CLUSTER_FILE")"
          waybill gitops "$bundle@$DIGEST" --for flux --key cosign.pub --fact "cluster_id=$CLUSTER_ID" > "$CLUSTER_FILE"
      - name: Propose it
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git add "$CLUSTER_FILE"
          if git diff --cached --quiet; then exit 0; fi
          git switch --create "release/$VERSION"
          git -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR_ID+$GITHUB_ACTOR@users.noreply.github.com" \
            commit --message "Move prod to platform $VERSION"
          git push origin "release/$VERSION"
          gh pr create --title "Move prod to platform $VERSION" --body-file diff.md
