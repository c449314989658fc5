package pki

import (
	"crypto"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"math/big"
	"strings"

	"bridge/internal/text/textfile"
)

// ReadCertificates returns the certificates of a PEM file, at least one.
func ReadCertificates(path string) ([]*x509.Certificate, error) {
	blocks, err := readBlocks(path, "CERTIFICATE")
	if err != nil {
		return nil, err
	}
	certs := make([]*x509.Certificate, len(blocks))
	for i, block := range blocks {
		if certs[i], err = x509.ParseCertificate(block.Bytes); err != nil {
			return nil, fmt.Errorf("%s: %w; check it with openssl x509", path, err)
		}
	}
	return certs, nil
}

// EncodeCertificates returns certificates as a PEM file.
func EncodeCertificates(certs ...*x509.Certificate) (text []byte) {
	for _, cert := range certs {
		text = append(text, encode("CERTIFICATE", cert.Raw)...)
	}
	return text
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// readBlocks returns the PEM blocks whose type ends in kind, at least one.
func readBlocks(path, kind string) ([]*pem.Block, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	var blocks []*pem.Block
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, kind) {
			blocks = append(blocks, block)
		}
	}
	if blocks == nil {
		return nil, fmt.Errorf("%s has no whole BEGIN %s block; name a file in PEM form", path, kind)
	}
	return blocks, nil
}

// readKey returns the private key of cert.
func readKey(path string, cert *x509.Certificate) (crypto.Signer, error) {
	blocks, err := readBlocks(path, "PRIVATE KEY")
	if err != nil {
		return nil, err
	}
	block := blocks[0]
	if strings.HasPrefix(block.Type, "ENCRYPTED") || block.Headers["DEK-Info"] != "" {
		return nil, fmt.Errorf("%s has a passphrase, which an unattended run cannot give; make a copy without it with openssl pkey", path)
	}
	pair, err := tls.X509KeyPair(EncodeCertificates(cert), pem.EncodeToMemory(blocks[0]))
	if err != nil {
		return nil, fmt.Errorf("%s is not the key of the CA's certificate (%w); name the key that is", path, err)
	}
	return pair.PrivateKey.(crypto.Signer), nil
}

// serialText spells a serial number as openssl does.
func serialText(serial *big.Int) string { return fmt.Sprintf("%X", serial.Bytes()) }

func fingerprint(publicKeyInfo []byte) string {
	sum := sha256.Sum256(publicKeyInfo)
	return hex.EncodeToString(sum[:])
}
