package aws

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

const (
	keyKind = "key pair"
	// keyStep leaves out the name, which depends on the UID.
	keyStep = "infra/key-pair"
)

// keyPart is named after the key, since a key pair cannot be given another. An instance takes only one, so the
// user's keys come by user data alone.
func (d *driver) keyPart() string {
	sum := sha256.Sum256([]byte(d.UID + d.LoginKey))
	return fmt.Sprintf("%s/login-%x", keyKind, sum[:4])
}

func (d *driver) keySteps() []plan.Step {
	part := d.keyPart()
	if d.ids.Get(part) != "" {
		return nil
	}
	return []plan.Step{cloud.Create(keyStep, d.subject(part), "", func(ctx context.Context) error {
		return makePart(ctx, d, part, d.keyPairs, func(k types.KeyPairInfo) *string { return k.KeyPairId }, func() (*string, error) {
			out, err := d.ec2.ImportKeyPair(ctx, &ec2.ImportKeyPairInput{
				KeyName: new(d.nameOf(part)), PublicKeyMaterial: []byte(d.LoginKey),
				TagSpecifications: tagged(d.labelsOf(part), types.ResourceTypeKeyPair),
			})
			return cloud.OrZero(out).KeyPairId, err
		})
	})}
}
