package forge

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"
)

func writes(mode gitea.AccessMode) bool {
	return mode == gitea.AccessModeWrite || mode == gitea.AccessModeAdmin || mode == gitea.AccessModeOwner
}

func teamWrites(team *gitea.Team) bool {
	return writes(team.Permission) || writes(gitea.AccessMode(team.UnitsMap[string(gitea.RepoUnitCode)]))
}

// canWrite needs several calls. Gitea tells a user's access only to an administrator of the repository, and even then
// leaves out what a team's units grant. Any reader may list the assignees: the writers, and the members of teams that read.
func (g *giteaAPI) canWrite(ctx context.Context, login string) (bool, error) {
	assignees, _, err := g.with(ctx).GetAssignees(g.Owner, g.Name)
	if err != nil || !slices.ContainsFunc(assignees, func(user *gitea.User) bool { return strings.EqualFold(giteaLogin(user), login) }) {
		return false, err
	}
	teams, _, err := g.with(ctx).GetRepoTeams(g.Owner, g.Name)
	switch {
	case hasStatus(err, http.StatusMethodNotAllowed): // the owner is no organization
		return true, nil
	case err != nil:
		return false, err
	case !slices.ContainsFunc(teams, func(team *gitea.Team) bool { return !teamWrites(team) }):
		return true, nil
	}
	return g.writesAmongReaders(ctx, login, teams)
}

// writesAmongReaders is for an assignee who may be one only through a team that reads.
func (g *giteaAPI) writesAmongReaders(ctx context.Context, login string, teams []*gitea.Team) (bool, error) {
	var fixes []string
	access, _, err := g.with(ctx).CollaboratorPermission(g.Owner, g.Name, login)
	switch {
	case hasStatus(err, http.StatusForbidden):
		fixes = append(fixes, "Make the bot an administrator of the repository")
	case err != nil:
		return false, err
	case access != nil && writes(access.Permission):
		return true, nil
	}
	for _, team := range teams {
		if !teamWrites(team) {
			continue
		}
		members, err := giteaPages(giteaLogin, func(page gitea.ListOptions) ([]*gitea.User, *gitea.Response, error) {
			return g.with(ctx).ListTeamMembers(team.ID, gitea.ListTeamMembersOptions{ListOptions: page})
		})
		hidden := hasStatus(err, http.StatusForbidden) || IsNotFound(err)
		switch {
		case hidden && writes(team.Permission): // an administrator is told of this team's access
		case hidden:
			fixes = append(fixes, "Add the bot to the team "+team.Name+", and give its token the scope read:organization")
		case err != nil:
			return false, err
		case slices.ContainsFunc(members, func(member string) bool { return strings.EqualFold(member, login) }):
			return true, nil
		}
	}
	if len(fixes) > 0 {
		return false, fmt.Errorf("a team may only read this repository, and Gitea does not tell the bot whether this user may write. "+
			"%s. Or list the user in allowUsers", strings.Join(fixes, ". "))
	}
	return false, nil
}
