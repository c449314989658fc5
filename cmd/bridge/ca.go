package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bridge/internal/secrets/pki"
	"bridge/internal/site/config"
	"bridge/internal/text/plain"
	"bridge/internal/text/suggest"
)

func newCACommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ca",
		Short:   "Make certificate authorities, and list and revoke certificates",
		GroupID: groupSetup,
		Long:    "Keep the certificate authorities with which certificate plays sign hosts' keys.",
		Args:    cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			return fmt.Errorf("no command ca %q; %s", args[0], suggest.OneOf(args[0], []string{"init", "list", "revoke"}))
		},
	}
	for _, sub := range []*cobra.Command{newCAInitCommand(a), newCAListCommand(a), newCARevokeCommand(a)} {
		a.jsonFlag(sub)
		cmd.AddCommand(sub)
	}
	return cmd
}

func newCAInitCommand(a *app) *cobra.Command {
	var from pki.Existing
	cmd := &cobra.Command{
		Use:   "init NAME",
		Short: "Make a CA, or adopt an existing one",
		Long:  "Make a CA in state_dir, or adopt a copy of an existing key and certificate. A CA is\nnever overwritten.",
		Example: `  bridge ca init internal
  bridge ca init legacy --key /etc/ca/ca.key --cert /etc/ca/ca.crt --crl /etc/ca/ca.crl`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.ContainsFunc([]string{"key", "cert", "crl"}, cmd.Flags().Changed) && (from.Key == "" || from.Cert == "") {
				return errors.New("adopting a CA takes both --key and --cert; give both, or no file to make a new CA")
			}
			return a.caInit(args[0], from)
		},
	}
	cmd.Flags().StringVar(&from.Key, "key", "", "adopt the private key in this PEM `FILE`")
	cmd.Flags().StringVar(&from.Cert, "cert", "", "adopt the certificate in this PEM `FILE`, with any issuers after it")
	cmd.Flags().StringVar(&from.CRL, "crl", "", "keep the revocations in this PEM `FILE`")
	return cmd
}

func newCAListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list [CA]",
		Short:   "Show what is issued and when it expires",
		Long:    "Show each CA and the certificates that it has signed: current, revoked, expired, or\nunused if one was replaced or never reached its host.",
		Example: "  bridge ca list internal",
		Args:    arguments(0, 1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.caList(args) },
	}
}

func newCARevokeCommand(a *app) *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "revoke [CA] HOST|SERIAL",
		Short: "Revoke certificates and write the CRL",
		Long: `Revoke every certificate of a host, or the one with a serial number, and write the
CRL. The next run sends it to each play's crl path, and gives the host a new key and
certificate; disable a host first if it must not get one.`,
		Example: `  bridge ca revoke web01.example.org
  bridge ca revoke legacy --cert old-web01.crt`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if file != "" {
				args = append(args, file)
			}
			if err := arguments(1, 2)(cmd, args); err != nil {
				return err
			}
			return a.caRevoke(cmd.Context(), args[:len(args)-1], args[len(args)-1], file != "")
		},
	}
	cmd.Flags().StringVar(&file, "cert", "", "revoke the certificate in this PEM `FILE`, in place of HOST or SERIAL")
	return cmd
}

// A caView is a CA, with all or some of its certificates.
type caView struct {
	Name         string            `json:"name"`
	Expires      time.Time         `json:"expires"`
	CertFile     string            `json:"cert_file"`
	CRLFile      string            `json:"crl_file"`
	CRLExpires   time.Time         `json:"crl_expires"`
	Certificates []certificateView `json:"certificates"`
}

type certificateView struct {
	pki.Record
	Status string `json:"status"`
}

func viewCA(ca *pki.CA, records []pki.Record) (caView, error) {
	crl, err := ca.CRL()
	v := caView{ca.Name, ca.Cert.NotAfter, ca.CertFile(), ca.CRLFile(), crl.Expires, []certificateView{}}
	slices.SortStableFunc(records, func(a, b pki.Record) int { return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Path, b.Path)) })
	for _, r := range records {
		v.Certificates = append(v.Certificates, certificateView{r, r.Status(time.Now())})
	}
	return v, err
}

// viewCAs shows the CA in names, or every CA, with the records that pick returns.
func viewCAs(cfg *config.Config, names []string, pick func(*pki.CA) ([]pki.Record, error)) (_ []caView, err error) {
	if len(names) == 0 {
		names, err = pki.Names(cfg.StateDir)
	}
	if err != nil {
		return nil, err
	}
	views := make([]caView, len(names))
	for i, name := range names {
		ca, err := pki.Open(cfg.StateDir, name)
		if err != nil {
			return nil, err
		}
		records, err := pick(ca)
		if err != nil {
			return nil, err
		}
		if views[i], err = viewCA(ca, records); err != nil {
			return nil, err
		}
	}
	return views, nil
}

func (a *app) caInit(name string, from pki.Existing) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	if _, err := pki.Init(cfg.StateDir, name, from, time.Now()); err != nil {
		return err
	}
	a.audit(cfg)
	return a.caList([]string{name})
}

func (a *app) caList(names []string) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	views, err := viewCAs(cfg, names, (*pki.CA).Records)
	if err != nil {
		return err
	}
	if len(views) == 0 {
		fmt.Fprintln(a.stderr, "bridge: there is no CA; make one with bridge ca init NAME")
	}
	return a.printCAs(views)
}

func (a *app) caRevoke(ctx context.Context, names []string, target string, isFile bool) error {
	revoke := func(ca *pki.CA) ([]pki.Record, error) { return ca.Revoke(ctx, target, time.Now()) }
	if isFile {
		certs, err := pki.ReadCertificates(target)
		if err != nil {
			return err
		}
		revoke = func(ca *pki.CA) ([]pki.Record, error) { return ca.RevokeCertificate(ctx, certs[0], time.Now()) }
	}
	cfg, err := a.config()
	if err != nil {
		return err
	}
	views, err := viewCAs(cfg, names, revoke)
	if err != nil {
		return err
	}
	if views = slices.DeleteFunc(views, func(v caView) bool { return len(v.Certificates) == 0 }); len(views) == 0 {
		return fmt.Errorf("no certificate was issued as %q, so nothing is revoked; bridge ca list shows the hosts and serial numbers", target)
	}
	a.audit(cfg)
	fmt.Fprintln(a.stderr, "bridge: the next run sends the CRL, and gives each of these hosts a new key and certificate unless it is disabled")
	return a.printCAs(views)
}

func (a *app) printCAs(views []caView) error {
	if a.json {
		return a.printJSON(views)
	}
	out := newTable(a.stdout)
	date := func(t time.Time) string { return t.UTC().Format(time.DateOnly) }
	for i, v := range views {
		if i > 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintf(out, "CA %s, valid until %s: %s\n", v.Name, date(v.Expires), plain.Line(v.CertFile))
		fmt.Fprintf(out, "CRL valid until %s: %s\n", date(v.CRLExpires), plain.Line(v.CRLFile))
		if len(v.Certificates) > 0 {
			fmt.Fprintln(out, "HOST\tSTATUS\tEXPIRES\tSERIAL\tPATH\tNAMES")
		}
		for _, c := range v.Certificates {
			cell := func(text string) string { return plain.Line(cmp.Or(text, "-")) }
			fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\t%s\n", cell(c.Host), c.Status, date(c.Expires), c.Serial, cell(c.Path), cell(strings.Join(c.Names, ",")))
		}
	}
	return out.Flush()
}
