//! Signatures that the real tools made.

use serde_json::Value;

use super::{NO_FINDINGS, analyze, installation, shell, write};
use crate::support::needs;

/// `sign` leaves a trusted key in the data folder and signatures of `f`: `good` by that key, and `other` by another.
fn check_signatures(sign: &str, key: &str) {
    let installation = installation();
    write(&installation, "f", "release 1");
    shell(
        &installation.path(""),
        &format!("mkdir -p data/trusted-keys; {sign}"),
    );
    let signed = analyze(&installation, "f", "release 1", &["--signature", "good"]);
    assert_eq!([&signed["verdict"], &signed["signer"]], [NO_FINDINGS, key]);
    for (content, signature) in [("release 2", "good"), ("release 1", "other")] {
        let report = analyze(&installation, "f", content, &["--signature", signature]);
        assert_eq!(
            (report["reason"].as_str(), &report["signer"]),
            (Some("bad_signature"), &Value::Null)
        );
    }
}

#[test]
fn a_cosign_signature_counts_only_for_its_file_and_a_trusted_key() {
    let sign = "export COSIGN_PASSWORD= HOME=$PWD
        for name in good other; do
            cosign generate-key-pair --output-key-prefix $name
            cosign sign-blob --key $name.key --use-signing-config=false --tlog-upload=false --bundle $name f
        done
        mv good.pub data/trusted-keys";
    if needs::program("cosign", "version") {
        check_signatures(sign, "good.pub");
    }
}

#[test]
fn an_openpgp_signature_counts_only_for_its_file_and_a_trusted_key() {
    let sign = "export GNUPGHOME=$PWD; trap 'gpgconf --kill gpg-agent' EXIT
        for name in good other; do
            gpg --batch --passphrase '' --quick-generate-key $name ed25519 sign
            gpg --local-user $name --output $name --detach-sign f
        done
        gpg --armor --export good >data/trusted-keys/good.asc";
    if needs::program("gpg", "--version") {
        check_signatures(sign, "good.asc");
    }
}

#[test]
fn an_openpgp_signature_stops_counting_when_it_or_its_key_expires() {
    if !needs::program("gpg", "--version") {
        return;
    }
    let sign = "export GNUPGHOME=$PWD; trap 'gpgconf --kill gpg-agent' EXIT
        on() { gpg --batch --passphrase '' --faked-system-time $1T000000! \"${@:2}\"; }
        id() { gpg --with-colons --list-keys $1 | grep -m1 ^fpr | cut -d: -f10; }
        for name in live signature; do on 20200101 --quick-generate-key $name ed25519 sign never; done
        for name in key extended; do on 20200101 --quick-generate-key $name ed25519 sign 1y; done
        on 20200101 --quick-generate-key subkey ed25519 cert never
        on 20200101 --quick-add-key $(id subkey) ed25519 sign 1y
        on 20200102 --quick-set-expire $(id extended) never
        mkdir -p data/trusted-keys
        for name in live key subkey signature extended; do
            life=0; if [ $name = signature ]; then life=1y; fi
            on 20200103 --local-user =$name --default-sig-expire $life --output $name --detach-sign f
            gpg --armor --export =$name >data/trusted-keys/$name.asc
        done";
    let installation = installation();
    write(&installation, "f", "release 1");
    shell(&installation.path(""), sign);
    for (signature, reason) in [
        ("live", "no_findings"),
        ("extended", "no_findings"),
        ("key", "bad_signature"),
        ("subkey", "bad_signature"),
        ("signature", "bad_signature"),
    ] {
        let report = analyze(&installation, "f", "release 1", &["--signature", signature]);
        assert_eq!(report["reason"], reason, "{signature}");
    }
}
